/* Numbering task names, and counting and sampling in their rows. */
#include "exec/task_tally.h"

#include <string.h>

#include "os/clock.h"

/* Between the starts of one task's samples on one thread. A sample costs about 100 ns. */
#define SAMPLE_GAP LNW_US(100)

void task_name_copy(char text[LNW_TASK_NAME_SIZE], const char *name)
{
    size_t length = strnlen(name, LNW_TASK_NAME_SIZE - 1);
    /* A UTF-8 character has up to three bytes after its first. */
    for (int i = 0; i < 3 && name[length] && ((unsigned char)name[length] & 0xC0) == 0x80; i++)
        length--;
    memcpy(text, name, length);
    text[length] = '\0';
}

static unsigned count_of(struct task_names *names)
{
    /* Acquire: sees the texts, as published by number_of(). */
    return atomic_load_explicit(&names->count, memory_order_acquire);
}

/* Returns `count` if the text is not among that many. */
static unsigned find(const struct task_names *names, unsigned count, const char *text,
                     uint32_t hash)
{
    unsigned number = 0;
    while (number < count &&
           (names->hashes[number] != hash || strcmp(names->texts[number], text) != 0))
        number++;
    return number;
}

static unsigned number_of(struct task_names *names, const char *name)
{
    char text[LNW_TASK_NAME_SIZE] = "";
    task_name_copy(text, name);
    uint32_t hash = 0;
    for (const char *letter = text; *letter; letter++)
        hash = hash * 31 + (unsigned char)*letter;
    unsigned count = count_of(names);
    unsigned number = find(names, count, text, hash);
    if (number == count && count < TASK_NUMBERS) {
        lock_acquire(&names->lock);
        count = count_of(names);
        number = find(names, count, text, hash);
        if (number == count && count < TASK_NUMBERS) {
            names->hashes[number] = hash;
            memcpy(names->texts[number], text, sizeof text);
            /* Release: pairs with count_of(). */
            atomic_store_explicit(&names->count, count + 1, memory_order_release);
        }
        lock_release(&names->lock);
    }
    return number < TASK_NUMBERS ? number : TASK_OTHER;
}

void task_names_init(struct task_names *names)
{
    number_of(names, "(unnamed)");
    number_of(names, "(other)");
}

bool task_tally_look_up(struct task_tally *tally, struct cached_name *cached, const char *name)
{
    if (!name || !*name)
        cached->number = TASK_UNNAMED;
    else if (strcmp(name, tally->names->texts[cached->number]) != 0)
        cached->number = number_of(tally->names, name);
    cached->name = name;
    cached->window = tally->window;
    cached->row = tally->rows ? &tally->rows[cached->number] : &tally->own_row;
    task_tally_switch(tally, cached);
    return cached->row->next_sample <= tally->now;
}

static void observe(_Atomic(uint64_t) *histogram, lnw_ns duration)
{
    unsigned bucket = 0;
    while (bucket < TASK_BUCKETS - 1 && duration > LNW_LATENESS_BOUND(bucket * TASK_BUCKET_SHIFT))
        bucket++;
    counter_add(&histogram[bucket], 1);
    _Atomic(uint64_t) *sum = &histogram[TASK_BUCKETS];
    atomic_store_explicit(sum, task_figure_sum(counter_read(sum), (uint64_t)MAX_OF(duration, 0)),
                          memory_order_relaxed);
}

void task_tally_note_wait(struct task_tally *tally, lnw_ns wait)
{
    observe(&tally->row->figures[TASK_WAITS], wait);
}

void task_tally_end_sample(struct task_tally *tally, lnw_ns now)
{
    observe(&tally->row->figures[TASK_RUNS], now - tally->began);
    tally->row->next_sample = time_add(tally->began, SAMPLE_GAP);
    /* After a long run the next is due already. */
    if (tally->row->next_sample <= MAX_OF(tally->now, now))
        task_tally_begin_window(tally, MAX_OF(tally->now, now));
}

void task_tally_hand_in(struct task_tally *tally)
{
    unsigned number = atomic_load_explicit(&tally->number, memory_order_relaxed);
    for (unsigned figure = 0; figure < TASK_FIGURES; figure++) {
        uint64_t amount = counter_read(&tally->own_row.figures[figure]);
        if (amount > 0)
            atomic_fetch_add_explicit(&tally->names->caller_rows[number].figures[figure], amount,
                                      memory_order_relaxed);
    }
}

void task_totals_init(struct task_totals *totals, struct task_names *names)
{
    totals->count = count_of(names);
    for (unsigned number = 0; number < totals->count; number++)
        totals->tasks[number] = (struct task_total){.name = names->texts[number]};
    task_totals_add(totals, names->caller_rows);
}

void task_totals_add(struct task_totals *totals, struct task_row rows[TASK_NUMBERS])
{
    for (unsigned number = 0; number < totals->count; number++) {
        uint64_t *sums = totals->tasks[number].figures;
        for (unsigned figure = 0; figure < TASK_FIGURES; figure++)
            sums[figure] =
                task_figure_sum(sums[figure], counter_read(&rows[number].figures[figure]));
    }
}
