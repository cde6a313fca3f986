/* How long the driver may sleep, and what must wake it. The protocol is drawn in inbox.h. */
#include "timer/inbox.h"
#include "timer/turn.h"

/* The longest that a cancel's release waits for a sleeping thread. */
#define RELEASE_DELAY LNW_MS(10)
/* Looking this often is cheaper than being woken by a stream of posts. */
#define STREAM_PAUSE LNW_MS(1)
#define MEMORY_PAUSE LNW_US(200)

enum { STREAM_POSTS = 64 };

static lnw_ns next_turn(struct timers *timers, lnw_ns now)
{
    const struct crank *crank = timers->crank;
    if (crank->has_chores)
        return now;
    if (crank->batch.count > 0)
        return time_add(now, MEMORY_PAUSE);
    uint64_t slot = wheel_next(&crank->wheel);
    /* A coarse tick is several slots, so that a past deadline need not wait for all of them. */
    if (slot > crank->prompt_slot && slot != WHEEL_NEVER)
        slot += (timers->tick_slots - slot % timers->tick_slots) % timers->tick_slots;
    lnw_ns next = turn_time_of(timers, slot);
    if (timers->mode == LNW_THREADED && crank->posts >= STREAM_POSTS)
        next = MIN_OF(next, now + STREAM_PAUSE);
    if (timers->mode == LNW_THREADED && crank->saw_release)
        next = MIN_OF(next, now + RELEASE_DELAY);
    return MIN_OF(next, crank->scan_at);
}

static bool inboxes_are_quiet(const struct timers *timers)
{
    for (unsigned i = 0; i < timers->shard_count; i++)
        if (!inbox_is_quiet(&timers->inboxes[i]))
            return false;
    return true;
}

static void announce(struct timers *timers, lnw_ns ring_before, bool dozing)
{
    atomic_store_explicit(&timers->ring_before, ring_before, memory_order_seq_cst);
    atomic_store_explicit(&timers->dozing, dozing, memory_order_seq_cst);
}

void plan_awake(struct timers *timers)
{
    announce(timers, PLAN_AWAKE, false);
}

lnw_ns plan_sleep(struct timers *timers, lnw_ns now, lnw_ns latest)
{
    struct alarm *alarm = timers->exec->alarm;
    lock_acquire(&timers->crank->lock);
    lnw_ns next = next_turn(timers, now);
    next = MAX_OF(MIN_OF(next, latest), now);
    if (next > now) {
        alarm_set(alarm, next);
        /* A virtual clock stands still meanwhile, so only what is due already can end a wait. */
        lnw_ns ring_before =
            timers->mode == LNW_VIRTUAL ? time_add(now, 1) : turn_ring_before(timers, next);
        announce(timers, ring_before, timers->mode != LNW_THREADED || next - now > RELEASE_DELAY);
        race_point();
        if (!inboxes_are_quiet(timers))
            next = timers->mode == LNW_VIRTUAL ? now : MIN_OF(next, turn_round_up(timers, now + 1));
    }
    lock_release(&timers->crank->lock);
    alarm_set_sooner(alarm, next > now ? next : 0);
    return next;
}
