/* The scan for leaks. It reads slots that their borrowers own, and changes none of them. */
#include "resource/leaks.h"

#if __has_include(<execinfo.h>)
#include <execinfo.h>
#else
#define backtrace(frames, most) 0 /* musl has none */
#endif

void leaks_note_stack(struct slot *slot)
{
    void *frames[SLOT_FRAMES];
    int count = backtrace(frames, SLOT_FRAMES);
    for (int i = 0; i < count; i++)
        atomic_store_explicit(&slot->frames[i], frames[i], memory_order_release);
    atomic_store_explicit(&slot->frame_count, count, memory_order_release);
}

static void report(struct leaks *leaks, struct slot *slot, uint64_t loan, lnw_ns age)
{
    void *frames[SLOT_FRAMES];
    /* Acquire: pairs with leaks_note_place() and leaks_note_stack(). */
    const char *file = atomic_load_explicit(&slot->file, memory_order_acquire);
    lnw_leak leak = {.resource = slot_resource(slot),
                     .age = age,
                     .file = file ? file : "",
                     .line = atomic_load_explicit(&slot->line, memory_order_acquire),
                     .frames = frames,
                     .frame_count = atomic_load_explicit(&slot->frame_count, memory_order_acquire)};
    for (int i = 0; i < leak.frame_count; i++)
        frames[i] = atomic_load_explicit(&slot->frames[i], memory_order_acquire);
    if (phase_of(slot_word(slot)) != loan)
        return; /* It has just come back, and those may describe a later loan. */
    slot->reported_loan = loan;
    atomic_fetch_add_explicit(&leaks->count, 1, memory_order_relaxed);
    if (leaks->config->on_leak)
        leaks->config->on_leak(&leak, leaks->config->user);
}

static void inspect(struct leaks *leaks, struct slot *slot)
{
    uint64_t phase = phase_of(slot_word(slot));
    if (state_of(phase) != SLOT_BORROWED || phase == slot->reported_loan)
        return;
    lnw_ns now = sched_ref_now(leaks->clock);
    if (now == LNW_NEVER)
        return;
    lnw_ns age = slot_observe(slot, &slot->loan, phase, now);
    if (age >= leaks->config->leak_after)
        report(leaks, slot, phase, age);
}

void leaks_scan(struct leaks *leaks)
{
    ASSERT_NO_LOCKS();
    /* A destroy must wait for on_leak, as for any hook. */
    if (!slots_try_enter(leaks->slots))
        return;
    /* Acquire and release: each scan sees what the one before it observed. */
    if (!atomic_exchange_explicit(&leaks->scanning, true, memory_order_acquire)) {
        struct table *table = slots_table(leaks->slots);
        for (uint32_t index = table_count(table); index > 0; index--)
            inspect(leaks, table_slot(table, index));
        atomic_store_explicit(&leaks->scanning, false, memory_order_release);
    }
    slots_leave(leaks->slots);
}

uint64_t leaks_count(struct leaks *leaks)
{
    return atomic_load_explicit(&leaks->count, memory_order_relaxed);
}
