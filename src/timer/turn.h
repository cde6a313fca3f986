/* Turning the wheel: the work of the timer thread, or of the caller that drives. It runs no user
 * code and waits for no queue. */
#ifndef TIMER_TURN_H
#define TIMER_TURN_H

#include "timer/timers.h"
#include "timer/wheel.h"

/* What only the driver touches. */
struct crank {
    struct lock lock; /* contended only without threads, by turn_tidy() */

    /* Out of the wheel. Between turns it is empty, unless it waits for room in the executor. */
    struct wheel_batch batch;
    size_t batch_done;

    /* A scan goes through every node, for those that the wheel cannot lead to. */
    bool scanning;
    size_t scan_cursor;
    lnw_ns scan_at;

    bool sweeping;
    lnw_ns sweep_after;
    uint64_t stale_gone; /* of the inboxes' `staled`, those that have left the wheel */

    /* What the latest turn found. */
    bool has_chores;  /* it stopped with work left that no deadline waits for */
    bool saw_release; /* more cancels are likely */
    uint64_t posts;
    uint64_t prompt_slot; /* not to be put off until a coarse tick ends */

    struct wheel wheel;
};

/* Files the posts, hands every timer due at `now` to the executor, and does a spell of chores. */
void turn(struct timers *timers, lnw_ns now);

/* Without threads, any thread: keeps the inboxes and the wheel from growing between polls. */
void turn_tidy(struct timers *timers);

/* Whether some timer waits for a later turn only because memory ran out. */
bool turn_lacks_memory(struct timers *timers);

/* The first slot at or after `when`. */
static inline uint64_t turn_slot_of(const struct timers *timers, lnw_ns when)
{
    if (when <= 0)
        return 0;
    /* Multiplying gives the quotient or one less, in a fraction of the time. */
    uint64_t before = (uint64_t)when - 1;
    uint64_t quotient = hash_scale(before, timers->slot_reciprocal);
    return quotient + (before - quotient * (uint64_t)timers->slot >= (uint64_t)timers->slot) + 1;
}

static inline lnw_ns turn_time_of(const struct timers *timers, uint64_t slot)
{
    lnw_ns time;
    return __builtin_mul_overflow(slot, timers->slot, &time) ? LNW_NEVER : time;
}

static inline lnw_ns turn_round_up(const struct timers *timers, lnw_ns when)
{
    return turn_time_of(timers, turn_slot_of(timers, when));
}

/* Deadlines before this belong to an earlier slot than a wake at `wake`. */
static inline lnw_ns turn_ring_before(const struct timers *timers, lnw_ns wake)
{
    return wake == LNW_NEVER ? LNW_NEVER : wake - timers->slot + 1;
}

/* visit.c: deals with the crank's batch. False if the rest of it must wait for the next turn. */
bool visit_batch(struct timers *timers);

/* chores.c */
void chores_do(struct timers *timers, lnw_ns now);
/* Sweeps the whole wheel at once, if that is due. */
void chores_sweep_now(struct timers *timers, lnw_ns now);
/* Without memory for an entry, the node is marked, and a scan finds it. */
void chores_note_unfiled(struct timers *timers, uint64_t entry, uint64_t slot);

FAST_PATH void turn_file(struct timers *timers, uint64_t entry, uint64_t slot, unsigned origin)
{
    if (UNLIKELY(!wheel_file(&timers->crank->wheel, entry, slot, origin)))
        chores_note_unfiled(timers, entry, slot);
}

/* plan.c: the driver's sleep. */

/* Tells posters that the driver is awake, and will look at the inboxes before it sleeps. */
void plan_awake(struct timers *timers);

/* After a turn: sets the alarm for the next one, at `latest` if not before, and tells posters.
 * Returns that time, which is at most `now` if there is work left. */
lnw_ns plan_sleep(struct timers *timers, lnw_ns now, lnw_ns latest);

#endif
