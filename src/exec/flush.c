/* Marks that count down as a stripe's older jobs end, in whatever order. */
#include "exec/flush.h"

#include "os/machine.h"

static struct flush_mark *mark_at(struct list *link)
{
    return CONTAINER_OF(link, struct flush_mark, link);
}

static void pass_empty_marks(struct flush_marks *marks)
{
    while (!list_is_empty(&marks->waiting) && mark_at(marks->waiting.next)->jobs == 0) {
        struct flush_mark *mark = mark_at(marks->waiting.next);
        list_remove(&mark->link);
        mark->next_passed = marks->passed;
        marks->passed = mark;
    }
}

void flush_add(struct flush_marks *marks, struct flush_mark *mark, int64_t lowest, int64_t highest,
               uint64_t live)
{
    mark->lowest = lowest;
    mark->highest = highest;
    mark->jobs = live - marks->jobs;
    marks->jobs = live;
    list_append(&marks->waiting, &mark->link);
    pass_empty_marks(marks);
}

bool flush_remove(struct flush_marks *marks, struct flush_mark *mark)
{
    if (!list_is_linked(&mark->link))
        return false;
    if (mark->link.next == &marks->waiting)
        marks->jobs -= mark->jobs;
    else
        mark_at(mark->link.next)->jobs += mark->jobs;
    list_remove(&mark->link);
    return true;
}

/* NULL if none does. */
static struct flush_mark *first_to_cover(struct flush_marks *marks, int64_t position)
{
    if (list_is_empty(&marks->waiting) || !flush_covers(mark_at(marks->waiting.previous), position))
        return NULL;
    /* From both ends, since most jobs that end are among the oldest or the newest. */
    struct list *front = marks->waiting.next;
    struct list *back = marks->waiting.previous;
    while (!flush_covers(mark_at(front), position)) {
        if (!flush_covers(mark_at(back->previous), position))
            return mark_at(back);
        front = front->next;
        back = back->previous;
    }
    return mark_at(front);
}

SLOW_PATH bool flush_note_ends(struct flush_marks *marks, int64_t position, uint64_t count)
{
    struct flush_mark *mark = first_to_cover(marks, position);
    if (!mark)
        return false;
    mark->jobs -= count;
    marks->jobs -= count;
    if (mark->jobs == 0)
        pass_empty_marks(marks);
    return marks->passed != NULL;
}

int64_t flush_span_end(struct flush_marks *marks, int64_t position)
{
    const struct flush_mark *mark = first_to_cover(marks, position);
    return mark ? mark->highest : INT64_MAX;
}

void flush_announce(struct flush_mark *passed)
{
    for (struct flush_mark *next; passed; passed = next) {
        next = passed->next_passed;
        /* Release: pairs with flush_is_over(). Acquire: the signal passes on the other stripes'. */
        if (atomic_fetch_sub_explicit(&passed->flush->marks_left, 1, memory_order_acq_rel) == 1)
            event_signal(&passed->flush->over);
        /* Release: the flush may return, and its marks go, once it has seen this. */
        atomic_store_explicit(&passed->is_free, true, memory_order_release);
    }
}
