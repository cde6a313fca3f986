/* Marks that count down as a stripe's older jobs end, in whatever order. */
#include "exec/flush.h"

#include "exec/stripe.h"

void flush_begin(struct exec *exec, struct flush_mark *marks)
{
    for (unsigned i = 0; i < exec->stripe_count; i++) {
        struct stripe *stripe = &exec->stripes[i];
        lock_acquire(&stripe->lock);
        lock_acquire(&stripe->gate.lock);
        marks[i] =
            (struct flush_mark){.lowest = -(int64_t)stripe->caller_runs,
                                .highest = (int64_t)stripe->jobs_in.written - 1,
                                .jobs = counter_read(&stripe->gate.admitted) -
                                        atomic_load_explicit(&stripe->ended, memory_order_relaxed),
                                .retrying = (int64_t)stripe->retrying};
        lock_release(&stripe->gate.lock);
        list_append(&stripe->flushes, &marks[i].link);
        stripe_update_observed(stripe);
        lock_release(&stripe->lock);
    }
}

static struct flush_mark total(struct exec *exec, const struct flush_mark *marks)
{
    struct flush_mark sum = {.jobs = 0};
    for (unsigned i = 0; i < exec->stripe_count; i++) {
        lock_acquire(&exec->stripes[i].lock);
        sum.jobs += marks[i].jobs;
        sum.retrying += marks[i].retrying;
        lock_release(&exec->stripes[i].lock);
    }
    return sum;
}

bool flush_is_over(struct exec *exec, const struct flush_mark *marks)
{
    return total(exec, marks).jobs == 0;
}

bool flush_has_retries(struct exec *exec, const struct flush_mark *marks)
{
    return total(exec, marks).retrying > 0;
}

void flush_end(struct exec *exec, struct flush_mark *marks)
{
    for (unsigned i = 0; i < exec->stripe_count; i++) {
        struct stripe *stripe = &exec->stripes[i];
        lock_acquire(&stripe->lock);
        list_remove(&marks[i].link);
        stripe_update_observed(stripe);
        lock_release(&stripe->lock);
    }
}

static bool covers(const struct flush_mark *mark, int64_t position)
{
    return position >= mark->lowest && position <= mark->highest;
}

bool flush_note_end(struct stripe *stripe, int64_t position)
{
    bool ran_out = false;
    for (struct list *link = stripe->flushes.next; link != &stripe->flushes; link = link->next) {
        struct flush_mark *mark = CONTAINER_OF(link, struct flush_mark, link);
        if (covers(mark, position) && --mark->jobs == 0)
            ran_out = true;
    }
    return ran_out;
}

void flush_note_retry(struct stripe *stripe, int64_t position, int change)
{
    for (struct list *link = stripe->flushes.next; link != &stripe->flushes; link = link->next) {
        struct flush_mark *mark = CONTAINER_OF(link, struct flush_mark, link);
        if (covers(mark, position))
            mark->retrying += change;
    }
}
