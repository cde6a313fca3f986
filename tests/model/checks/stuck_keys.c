/* Real source: exec/stuck_keys.[ch].
 * While the table is replaced, a submitter finds the key that stays stuck, never one that had
 * recovered before, and no freed table. If it is refused, the key's recovery is reported. */
#include "exec/stuck_keys.h"

enum { RECOVERED, STAYS, RECOVERS, OTHERS };

struct stripe {
    struct stuck_keys keys;
    struct lock writers, readers;
    bool was_refused;
};

static void *submit(void *self)
{
    struct stripe *stripe = self;
    for (int i = 0; i < 2; i++) {
        lock_acquire(&stripe->readers);
        REQUIRE(!stuck_keys_await(&stripe->keys, RECOVERED, &stripe->writers));
        REQUIRE(stuck_keys_await(&stripe->keys, STAYS, &stripe->writers));
        if (!stripe->was_refused)
            stripe->was_refused = stuck_keys_await(&stripe->keys, RECOVERS, &stripe->writers);
        lock_release(&stripe->readers);
    }
    return NULL;
}

static void add(struct stripe *stripe, lnw_key key)
{
    lock_acquire(&stripe->writers);
    stuck_keys_add(&stripe->keys, key);
    while (stuck_keys_is_resizing(&stripe->keys))
        stuck_keys_maintain_relocking(&stripe->keys, &stripe->writers, &stripe->readers);
    lock_release(&stripe->writers);
}

static bool recover(struct stripe *stripe, lnw_key key)
{
    lock_acquire(&stripe->writers);
    bool is_reported = stuck_keys_remove(&stripe->keys, key);
    lock_release(&stripe->writers);
    return is_reported;
}

void check(void)
{
    struct stripe *stripe = model_alloc(sizeof *stripe);
    REQUIRE(stuck_keys_init(&stripe->keys));
    for (lnw_key key = RECOVERED; key < OTHERS; key++)
        add(stripe, key);
    recover(stripe, RECOVERED);
    unsigned thread = model_spawn(submit, stripe);
    bool recovers_first = model_choose(2);
    bool is_reported = recovers_first && recover(stripe, RECOVERS);
    for (lnw_key key = OTHERS; key < OTHERS + 3; key++)
        add(stripe, key);
    is_reported |= !recovers_first && recover(stripe, RECOVERS);
    model_join(thread);
    REQUIRE(is_reported || !stripe->was_refused);
}
