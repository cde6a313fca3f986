/* Pokes, and the races for a job between its worker and other threads. */
#include "exec/job.h"

_Static_assert(sizeof(struct extras) == 3 * CACHE_LINE, "most features touch only one line");

struct extras extras_of_unordered = {.unordered = true};

void extras_poke(struct extras *extras)
{
    uint8_t state = atomic_load_explicit(&extras->state, memory_order_relaxed);
    /* Acquire: sees what extras_watch() filled in, and that the last poke has been read. */
    do {
        if ((state & (EXTRAS_WATCHED | EXTRAS_POKED)) != EXTRAS_WATCHED)
            return;
    } while (!atomic_compare_exchange_weak_explicit(&extras->state, &state, state | EXTRAS_POKED,
                                                    memory_order_acquire, memory_order_relaxed));
    race_point();
    struct mailbox *mailbox = extras->mailbox;
    struct extras *top = atomic_load_explicit(&mailbox->pokes, memory_order_relaxed);
    do {
        extras->next_poked = top;
        /* Release: hands the link to mailbox_take(). */
    } while (!atomic_compare_exchange_weak_explicit(&mailbox->pokes, &top, extras,
                                                    memory_order_release, memory_order_relaxed));
    pool_mark_ready(mailbox->pool, WORK_NEW, mailbox->stripe);
}

/* The reason and the flags share a word, so either this finds the job watched, or the stripe finds
 * the reason after extras_watch() or mailbox_next(). */
void extras_abort(struct extras *extras, lnw_why why)
{
    uint8_t state = atomic_load_explicit(&extras->state, memory_order_relaxed);
    /* Seq_cst: see stripe_has_interruptible(). */
    while (!(state & EXTRAS_REASON) &&
           !atomic_compare_exchange_weak_explicit(&extras->state, &state, state | (uint8_t)why,
                                                  memory_order_seq_cst, memory_order_relaxed))
        cpu_relax();
    extras_poke(extras);
}

void extras_watch(struct extras *extras, struct mailbox *mailbox)
{
    extras->is_watched = true;
    extras->mailbox = mailbox;
    extras->group_link = extras->waiting_link = (struct list){NULL, NULL};
    /* Release: pairs with extras_poke(). */
    atomic_fetch_or_explicit(&extras->state, EXTRAS_WATCHED, memory_order_release);
}

bool extras_unwatch(struct extras *extras)
{
    uint8_t state =
        atomic_fetch_and_explicit(&extras->state, (uint8_t)~EXTRAS_WATCHED, memory_order_relaxed);
    return !(state & EXTRAS_POKED);
}

void mailbox_take(struct mailbox *mailbox)
{
    if (mailbox->taken)
        return;
    /* Acquire: pairs with extras_poke(). */
    struct extras *latest = atomic_exchange_explicit(&mailbox->pokes, NULL, memory_order_acquire);
    for (struct extras *next; latest; latest = next) {
        next = latest->next_poked;
        latest->next_poked = mailbox->taken;
        mailbox->taken = latest;
    }
}

struct extras *mailbox_next(struct mailbox *mailbox)
{
    struct extras *extras = mailbox->taken;
    if (!extras)
        return NULL;
    mailbox->taken = extras->next_poked;
    /* Release: the link has been read before extras_poke() writes it again. */
    atomic_fetch_and_explicit(&extras->state, (uint8_t)~EXTRAS_POKED, memory_order_release);
    return extras;
}

static bool escapes_drop(struct extras *extras)
{
    for (unsigned round = 0;; back_off(&round)) {
        uint8_t state = DROP_ALLOWED;
        /* Acquire: sees the reason and the allowance that a drop has given it. */
        if (atomic_compare_exchange_strong_explicit(&extras->drop_state, &state, DROP_NEVER,
                                                    memory_order_acquire, memory_order_acquire))
            return true;
        if (state == DROP_NEVER)
            return !extras->allowance;
    }
}

bool extras_begin(struct extras *extras)
{
    bool stays = !extras->droppable || escapes_drop(extras);
    /* Acq_rel: a twin that was refused came before this, so the run sees what that caller wrote. */
    if (extras->merges)
        atomic_exchange_explicit(&extras->claim_is_lifted, true, memory_order_acq_rel);
    if (extras->taken) {
        event_signal(extras->taken);
        extras->taken = NULL;
    }
    return stays;
}
