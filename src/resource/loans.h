/* Borrowing and returning. A thread that gets back what it last returned pays one CAS each way. */
#ifndef RESOURCE_LOANS_H
#define RESOURCE_LOANS_H

#include "resource/hints.h"
#include "resource/maintenance.h"

struct loans {
    /* Set by loans_init(). They are all that the fast paths read. */
    struct hints hints;
    bool plain; /* fixed: a loan needs no hook, backtrace or count of demand */

    /* Set by the pool before loans_init(), and then fixed. */
    const lnw_respool_config *config;
    struct slots *slots;
    const struct hooks *hooks;
    struct plan *plan;
    struct leaks *leaks;
    struct demand *demand;
    struct maintenance *maintenance;
};

/* False when memory runs out. */
bool loans_init(struct loans *loans);
void loans_destroy(struct loans *loans);

static inline struct hints *loans_hints(struct loans *loans)
{
    return &loans->hints;
}

/* Refuses borrows from now on, and dismisses the waiters. */
void loans_stop(struct loans *loans);

lnw_status loans_borrow_slowly(struct loans *loans, lnw_ns timeout, lnw_lease *out,
                               const char *file, int line);
lnw_status loans_return_slowly(struct loans *loans, struct slot *slot, uint64_t id);
lnw_status loans_discard(struct loans *loans, struct slot *slot, uint64_t id);

FAST_PATH lnw_status loans_write_lease(struct slot *slot, uint64_t word, lnw_lease *out,
                                       const char *file, int line)
{
    leaks_note_place(slot, file, line);
    *out = (lnw_lease){slot_resource(slot), slot, phase_of(word)};
    return LNW_OK;
}

FAST_PATH lnw_status loans_borrow(struct loans *loans, lnw_ns timeout, lnw_lease *out,
                                  const char *file, int line)
{
    struct slot *slot = LIKELY(loans->plain) ? hints_get(&loans->hints) : NULL;
    if (LIKELY(slot)) {
        uint64_t idle = with_state(slot_word(slot), SLOT_IDLE);
        uint64_t lent = with_state(idle, SLOT_BORROWED) + SLOT_LOAN;
        if (LIKELY(slot_swap(slot, idle, lent)))
            return loans_write_lease(slot, lent, out, file, line);
    }
    return loans_borrow_slowly(loans, timeout, out, file, line);
}

/* `slot` is not NULL, and `id` is a borrowed phase. */
FAST_PATH lnw_status loans_return(struct loans *loans, struct slot *slot, uint64_t id)
{
    bool simple = loans->plain && hints_get(&loans->hints) == slot;
    uint64_t lent = id | SLOT_LISTED;
    /* The pool may be freed as soon as this swap succeeds. */
    if (LIKELY(simple && slot_swap(slot, lent, with_state(lent, SLOT_IDLE))))
        return LNW_OK;
    return loans_return_slowly(loans, slot, id);
}

#endif
