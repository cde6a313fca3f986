/* Adding slots, and moving them on and off the idle stack. */
#include "resource/table.h"

void table_init(struct table *table, size_t frames)
{
    size_t bytes = sizeof(struct slot) + frames * sizeof(void *);
    reserve_init(&table->memory, bytes + -bytes % CACHE_LINE, CACHE_LINE);
}

void table_destroy(struct table *table)
{
    reserve_destroy(&table->memory);
}

struct slot *table_add(struct table *table)
{
    void *memory;
    if (!reserve_take(&table->memory, &memory, 1))
        return NULL;
    struct slot *slot = memory;
    slot->index = table_count(table) + 1;
    slot->table = table;
    slot_fill(slot, NULL, LNW_NEVER, LNW_NEVER);
    /* Release: publishes the slot to table_count(). */
    atomic_store_explicit(&table->count, slot->index, memory_order_release);
    return slot;
}

uint32_t table_count(struct table *table)
{
    /* Acquire: sees the slots that table_add() has published. */
    return atomic_load_explicit(&table->count, memory_order_acquire);
}

struct slot *table_slot(struct table *table, uint32_t index)
{
    return reserve_item(&table->memory, index - 1);
}

void table_census(struct table *table, lnw_respool_stats *out)
{
    out->idle = out->borrowed = out->borrows = 0;
    for (uint32_t index = table_count(table); index > 0; index--) {
        uint64_t word = slot_word(table_slot(table, index));
        out->idle += state_of(word) == SLOT_IDLE;
        out->borrowed += state_of(word) == SLOT_BORROWED;
        out->borrows += word / SLOT_LOAN;
    }
}

static struct stack_link *link_named(void *table, uint32_t index)
{
    return &table_slot(table, index)->link;
}

/* For a slot just popped. Holds it if it is idle. */
static bool unlist(struct slot *slot)
{
    for (;;) {
        uint64_t word = slot_word(slot);
        bool idle = state_of(word) == SLOT_IDLE;
        uint64_t unlisted = word - SLOT_LISTED;
        if (slot_swap(slot, word, idle ? with_state(unlisted, SLOT_HELD) : unlisted))
            return idle;
    }
}

struct slot *table_take_idle(struct table *table)
{
    for (uint32_t index; (index = stack_pop(&table->idle, link_named, table));)
        if (unlist(table_slot(table, index)))
            return table_slot(table, index);
    return NULL;
}

bool table_put_in_place(struct slot *slot)
{
    for (uint64_t word; (word = slot_word(slot)) & SLOT_LISTED;)
        if (slot_swap(slot, word, with_state(word, SLOT_IDLE)))
            return true;
    return false;
}

void table_push_idle(struct table *table, struct slot *slot)
{
    slot_move(slot, SLOT_IDLE, SLOT_LISTED);
    stack_push(&table->idle, &slot->link, slot->index);
}
