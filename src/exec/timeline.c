/* Adding, merging and searching a timeline's marks. */
#include "exec/timeline.h"

/* Jobs that are seen closer together than this share a mark. */
#define RESOLUTION LNW_US(16)

/* Fine enough for the buckets of a wait while a job is young, and for its age later. */
static lnw_ns span_allowed_at(lnw_ns age)
{
    return MIN_OF(age / 8, MAX_OF(LNW_MS(125), age / 64));
}

/* Merges each mark into the one before it if that stays within `slack` times its allowed span. */
static void thin_out(struct timeline *timeline, lnw_ns slack)
{
    struct time_mark *marks = timeline->marks;
    unsigned last = timeline->count - 1;
    unsigned kept = 0;
    for (unsigned i = 1; i < last; i++) {
        /* A mark may have been merged before, so its jobs reach up to the next one's time. */
        lnw_ns until = marks[i + 1].time;
        if ((until - marks[kept].time) / slack <= span_allowed_at(marks[last].time - until))
            marks[kept].end = marks[i].end;
        else
            marks[++kept] = marks[i];
    }
    marks[kept + 1] = marks[last];
    timeline->count = kept + 2;
}

static void make_room(struct timeline *timeline)
{
    for (lnw_ns slack = 1; timeline->count > TIMELINE_MARKS * 7 / 8; slack += 1 + slack / 4)
        thin_out(timeline, slack);
}

static void add_mark(struct timeline *timeline, struct time_mark mark)
{
    if (mark.end <= timeline->end)
        return;
    timeline->end = mark.end;
    if (timeline->count > 0 && mark.time - timeline->marks[timeline->count - 1].time < RESOLUTION) {
        timeline->marks[timeline->count - 1].end = mark.end;
        return;
    }
    if (timeline->count == TIMELINE_MARKS)
        make_room(timeline);
    timeline->marks[timeline->count++] = mark;
}

void timeline_note(struct timeline *timeline, uint64_t live_from, uint64_t end, lnw_ns now)
{
    if (!lock_try(&timeline->lock))
        return;
    if (live_from >= timeline->end)
        timeline->count = 0;
    /* Acquire: pairs with timeline_stamp(). */
    uint64_t stamp_end = atomic_load_explicit(&timeline->stamp_end, memory_order_acquire);
    lnw_ns stamp_time = atomic_load_explicit(&timeline->stamp_time, memory_order_relaxed);
    add_mark(timeline, (struct time_mark){stamp_end, stamp_time});
    add_mark(timeline, (struct time_mark){end, now});
    lock_release(&timeline->lock);
}

lnw_ns timeline_age(struct timeline *timeline, uint64_t position, lnw_ns now)
{
    lock_acquire(&timeline->lock);
    unsigned low = 0;
    for (unsigned high = timeline->count; low < high;) {
        unsigned middle = (low + high) / 2;
        if (timeline->marks[middle].end > position)
            high = middle;
        else
            low = middle + 1;
    }
    lnw_ns date = low < timeline->count ? timeline->marks[low].time : now;
    lock_release(&timeline->lock);
    return MAX_OF(now - date, 0);
}
