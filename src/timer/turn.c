/* One turn of the wheel: posts in, due timers out, then a spell of chores. */
#include "timer/turn.h"

#include "exec/stripe.h"
#include "timer/inbox.h"

/* In batches. A worker that was woken for fewer would outrun the wheel and sleep again. */
enum { PUBLISH_EVERY = 32 };

/* The nodes are not touched, so they stay in the cache of the thread that armed them. */
static void drain(struct timers *timers, struct inbox *inbox, uint64_t next_slot)
{
    struct crank *crank = timers->crank;
    uint64_t count = queue_refresh(&inbox->posts);
    if (count == 0)
        return;
    crank->posts += count;
    for (; count > 0; count--) {
        const struct post *post = queue_peek(&inbox->posts);
        lnw_ns when = atomic_load_explicit(&post->when, memory_order_relaxed);
        queue_pop(&inbox->posts, sizeof *post);
        if (when == LNW_NEVER) {
            crank->stale_gone++;
            continue;
        }
        uint64_t slot = turn_slot_of(timers, when);
        if (UNLIKELY(slot <= next_slot + 1)) {
            crank->saw_release |= when == POST_RELEASE;
            crank->prompt_slot = MAX_OF(crank->prompt_slot, slot);
        }
        turn_file(timers, post->entry, slot, WHEEL_LEVELS);
    }
    atomic_store_explicit(&inbox->drained, inbox->posts.taken, memory_order_relaxed);
}

static void drain_all(struct timers *timers, lnw_ns now)
{
    for (unsigned i = 0; i < timers->shard_count; i++)
        drain(timers, &timers->inboxes[i], turn_slot_of(timers, now));
}

static void publish(const struct timers *timers)
{
    for (unsigned i = 0; i < timers->exec->stripe_count; i++)
        stripe_publish_fired(&timers->exec->stripes[i]);
}

static bool fire_due(struct timers *timers, lnw_ns now)
{
    struct crank *crank = timers->crank;
    for (unsigned batches = 1;
         wheel_take(&crank->wheel, (uint64_t)(now / timers->slot), &crank->batch); batches++) {
        if (!visit_batch(timers))
            return false;
        if (batches % PUBLISH_EVERY == 0)
            publish(timers);
    }
    return true;
}

void turn(struct timers *timers, lnw_ns now)
{
    struct crank *crank = timers->crank;
    lock_acquire(&crank->lock);
    crank->has_chores = false;
    crank->saw_release = false;
    crank->posts = 0;
    /* `now` was read first, so a timer armed in time is filed before its slot goes by. */
    if (visit_batch(timers)) {
        drain_all(timers, now);
        if (fire_due(timers, now))
            chores_do(timers, now);
    }
    publish(timers);
    lock_release(&crank->lock);
}

void turn_tidy(struct timers *timers)
{
    struct crank *crank = timers->crank;
    lock_acquire(&crank->lock);
    if (crank->batch.count == 0) {
        lnw_ns now = timers_now(timers);
        drain_all(timers, now);
        chores_sweep_now(timers, now);
    }
    lock_release(&crank->lock);
}

bool turn_lacks_memory(struct timers *timers)
{
    struct crank *crank = timers->crank;
    lock_acquire(&crank->lock);
    bool lacks = crank->batch.count > 0 || crank->scan_at <= time_add(timers_now(timers), 1);
    lock_release(&crank->lock);
    return lacks;
}
