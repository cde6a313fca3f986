/* Filing a calendar's nodes, and moving them down its levels. */
#include "util/calendar.h"

#include "os/machine.h"

enum { MOVES_PER_TAKE = 256 };

static void file(struct calendar *calendar, struct calendar_node *node)
{
    uint64_t difference = (uint64_t)(node->time ^ calendar->cursor);
    unsigned level = (63 - (unsigned)__builtin_clzll(difference | 1)) / CALENDAR_DIGIT_BITS;
    unsigned digit = (unsigned)(node->time >> level * CALENDAR_DIGIT_BITS) % CALENDAR_BUCKETS;
    struct calendar_bucket *bucket = &calendar->buckets[level * CALENDAR_BUCKETS + digit];
    if (!(calendar->occupied[level] >> digit & 1)) {
        calendar->occupied[level] |= 1U << digit;
        calendar->occupied_levels |= 1U << level;
        list_init(&bucket->nodes);
        bucket->earliest = node->time;
    }
    bucket->earliest = MIN_OF(bucket->earliest, node->time);
    list_append(&bucket->nodes, &node->link);
}

static void unfile(struct calendar *calendar, struct calendar_node *node)
{
    struct list *neighbour = node->link.next;
    list_remove(&node->link);
    if (!list_is_empty(neighbour))
        return;
    struct calendar_bucket *bucket = CONTAINER_OF(neighbour, struct calendar_bucket, nodes);
    unsigned index = (unsigned)(bucket - calendar->buckets);
    unsigned level = index / CALENDAR_BUCKETS;
    calendar->occupied[level] &= ~(1U << index % CALENDAR_BUCKETS);
    if (!calendar->occupied[level])
        calendar->occupied_levels &= ~(1U << level);
    if (calendar->cascading == bucket)
        calendar->cascading = NULL;
}

void calendar_insert(struct calendar *calendar, struct calendar_node *node, int64_t time)
{
    node->time = MAX_OF(time, calendar->cursor);
    file(calendar, node);
    calendar->count++;
}

void calendar_remove(struct calendar *calendar, struct calendar_node *node)
{
    unfile(calendar, node);
    calendar->count--;
}

/* The calendar must not be empty. */
static unsigned first_bucket(const struct calendar *calendar)
{
    unsigned level = (unsigned)__builtin_ctz(calendar->occupied_levels);
    return level * CALENDAR_BUCKETS + (unsigned)__builtin_ctz(calendar->occupied[level]);
}

int64_t calendar_next(const struct calendar *calendar)
{
    if (calendar->count == 0)
        return CALENDAR_NEVER;
    return calendar->cascading ? calendar->cursor
                               : calendar->buckets[first_bucket(calendar)].earliest;
}

static struct calendar_node *first_node(struct calendar_bucket *bucket)
{
    return CONTAINER_OF(bucket->nodes.next, struct calendar_node, link);
}

struct calendar_node *calendar_take(struct calendar *calendar, int64_t until)
{
    for (int moves = 0; moves < MOVES_PER_TAKE && calendar->count > 0; moves++) {
        if (!calendar->cascading) {
            unsigned index = first_bucket(calendar);
            struct calendar_bucket *bucket = &calendar->buckets[index];
            if (bucket->earliest > until)
                break;
            calendar->cursor = bucket->earliest;
            struct calendar_node *first = first_node(bucket);
            if (first->time == calendar->cursor &&
                (index < CALENDAR_BUCKETS || first->link.next == &bucket->nodes)) {
                calendar_remove(calendar, first);
                return first;
            }
            calendar->cascading = bucket;
        }
        struct calendar_node *node = first_node(calendar->cascading);
        unfile(calendar, node);
        file(calendar, node);
    }
    return NULL;
}
