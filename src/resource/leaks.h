/* Finding leases that have been out too long, and saying where they were borrowed. */
#ifndef RESOURCE_LEAKS_H
#define RESOURCE_LEAKS_H

#include "resource/sched_ref.h"
#include "resource/slots.h"

struct leaks {
    const lnw_respool_config *config; /* fixed */
    struct slots *slots;              /* fixed */
    struct sched_ref *clock;          /* fixed */
    _Atomic(bool) scanning;           /* any thread */
    _Atomic(uint64_t) count;          /* written by the thread that scans */
};

/* For the borrower. Release, here and in leaks_note_stack(): a scan that reads a new loan's place
 * in report() also sees that the loan before it has ended. */
FAST_PATH void leaks_note_place(struct slot *slot, const char *file, int line)
{
    atomic_store_explicit(&slot->file, file, memory_order_release);
    atomic_store_explicit(&slot->line, line, memory_order_release);
}

void leaks_note_stack(struct slot *slot);

/* Reports each new leak. Any thread may call it; it does nothing while another scans. */
void leaks_scan(struct leaks *leaks);

uint64_t leaks_count(struct leaks *leaks);

#endif
