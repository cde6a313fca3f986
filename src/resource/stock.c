/* Moving entries between the idle stack, the vacant list and the borrowers in line.
 *
 * While anyone is in line, either the stack was last found empty or a borrower has been woken to
 * look at it. While there are too many resources, it was last found empty. */
#include "resource/stock.h"

#include "os/clock.h"

/* A borrower that has waited this long is handed its entry. A younger one is only woken, since a
 * hand-over to a sleeper idles the resource and sends the next borrower to sleep as well. */
#define PATIENCE LNW_MS(1)

enum { KNOCK = 1, VISITOR = 2 }; /* in `door` */

void stock_init(struct stock *stock, lnw_respool *pool, const lnw_respool_config *config)
{
    size_t frames = config->leak_backtrace ? ENTRY_FRAMES : 0;
    size_t bytes = sizeof(struct entry) + frames * sizeof(void *);
    stock->pool = pool;
    stock->config = config;
    stock->stats =
        (lnw_respool_stats){.name = config->name, .min_idle = config->min_idle, .max = config->max};
    pthread_mutex_init(&stock->lock, NULL);
    TAILQ_INIT(&stock->line);
    reserve_init(&stock->entries, bytes + -bytes % CACHE_LINE, CACHE_LINE);
}

void stock_destroy(struct stock *stock)
{
    reserve_destroy(&stock->entries);
    pthread_mutex_destroy(&stock->lock);
}

void stock_lock(struct stock *stock)
{
    pthread_mutex_lock(&stock->lock);
}

void stock_unlock(struct stock *stock)
{
    pthread_mutex_unlock(&stock->lock);
}

void stock_count(struct stock *stock, uint64_t *counter)
{
    stock_lock(stock);
    ++*counter;
    stock_unlock(stock);
}

uint32_t stock_entry_count(struct stock *stock)
{
    /* Acquire: sees the entries that add_entry() has published. */
    return atomic_load_explicit(&stock->entry_count, memory_order_acquire);
}

struct entry *stock_entry(struct stock *stock, uint32_t index)
{
    return reserve_item(&stock->entries, index - 1);
}

void stock_census(struct stock *stock, lnw_respool_stats *out)
{
    out->idle = out->borrowed = out->borrows = 0;
    for (uint32_t index = stock_entry_count(stock); index > 0; index--) {
        uint64_t word = entry_word(stock_entry(stock, index));
        out->idle += state_of(word) == ENTRY_IDLE;
        out->borrowed += state_of(word) == ENTRY_BORROWED;
        out->borrows += word / ENTRY_LOAN;
    }
}

static struct stack_link *link_named(void *stock, uint32_t index)
{
    return &stock_entry(stock, index)->link;
}

/* For an entry just popped. Holds it if it is idle. */
static bool unlist(struct entry *entry)
{
    for (;;) {
        uint64_t word = entry_word(entry);
        bool idle = state_of(word) == ENTRY_IDLE;
        uint64_t unlisted = word - ENTRY_LISTED;
        if (entry_swap(entry, word, idle ? with_state(unlisted, ENTRY_HELD) : unlisted))
            return idle;
    }
}

struct entry *stock_take_idle(struct stock *stock)
{
    for (uint32_t index; (index = stack_pop(&stock->idle, link_named, stock));)
        if (unlist(stock_entry(stock, index)))
            return stock_entry(stock, index);
    return NULL;
}

static struct entry *add_entry(struct stock *stock)
{
    void *memory;
    if (!reserve_take(&stock->entries, &memory, 1))
        return NULL;
    struct entry *entry = memory;
    entry->index = stock_entry_count(stock) + 1;
    entry->pool = stock->pool;
    atomic_store_explicit(&stock->entry_count, entry->index, memory_order_release);
    return entry;
}

static bool has_room(const struct stock *stock)
{
    return stock->size < stock->stats.max;
}

struct entry *stock_take_vacant(struct stock *stock)
{
    if (!has_room(stock))
        return NULL;
    struct entry *entry = stock->vacant ? stock->vacant : add_entry(stock);
    if (!entry)
        return NULL;
    stock->vacant = entry->next_vacant;
    stock->size++;
    entry_move(entry, ENTRY_HELD, 0);
    return entry;
}

static void make_vacant(struct stock *stock, struct entry *entry)
{
    entry_move(entry, ENTRY_VACANT, 0);
    entry->next_vacant = stock->vacant;
    stock->vacant = entry;
    stock->size--;
}

/* shelver: push an entry; change the door and see KNOCK
 * locker:  set KNOCK;     pop
 * Both change the door with acq_rel, so one of them sees what the other did first. */
static void update_door(struct stock *stock)
{
    if (stock->stats.waiters || stock->size > stock->stats.max || stock_is_closed(stock))
        atomic_fetch_or_explicit(&stock->door, KNOCK, memory_order_acq_rel);
    else
        atomic_fetch_and_explicit(&stock->door, ~(uint64_t)KNOCK, memory_order_relaxed);
}

static void leave_line(struct stock *stock, struct borrower *borrower)
{
    TAILQ_REMOVE(&stock->line, borrower, link);
    stock->stats.waiters--;
}

static lnw_status find_entry(struct stock *stock, struct borrower *borrower, lnw_ns now)
{
    if (stock_is_closed(stock))
        return LNW_ESTOPPED;
    borrower->entry = stock_take_idle(stock);
    if (borrower->entry)
        return LNW_OK;
    if (now < borrower->create_after || !has_room(stock))
        return LNW_ETIMEDOUT;
    borrower->entry = stock_take_vacant(stock);
    return borrower->entry ? LNW_OK : LNW_ENOMEM;
}

/* True if the borrower has its answer, and so has left the line. */
static bool serve(struct stock *stock, struct borrower *borrower, lnw_ns now)
{
    if (borrower->status == LNW_ETIMEDOUT) {
        borrower->status = find_entry(stock, borrower, now);
        if (borrower->status != LNW_ETIMEDOUT)
            leave_line(stock, borrower);
    }
    return borrower->status != LNW_ETIMEDOUT;
}

static void serve_line(struct stock *stock)
{
    struct borrower *next = TAILQ_FIRST(&stock->line);
    lnw_ns now = next ? clock_now() : 0;
    for (struct borrower *borrower; (borrower = next);) {
        next = TAILQ_NEXT(borrower, link);
        bool young = now - borrower->since < PATIENCE;
        bool served = !young && serve(stock, borrower, now);
        if (young || served)
            event_signal(&borrower->wake);
        /* One that is backing off leaves vacant entries to those behind it. */
        if (!served && now >= borrower->create_after)
            return;
    }
}

static bool has_excess(const struct stock *stock)
{
    return stock->size - stock->shedding > stock->stats.max;
}

bool stock_is_over_limit(struct stock *stock)
{
    stock_lock(stock);
    bool over = has_excess(stock);
    stock_unlock(stock);
    return over;
}

static void shed_excess(struct stock *stock)
{
    struct entry *entry;
    while (has_excess(stock) && (entry = stock_take_idle(stock))) {
        stock->shedding++;
        stock_unlock(stock);
        stock_empty(stock, entry, &stock->stats.evicted);
        stock_lock(stock);
        stock->shedding--;
        make_vacant(stock, entry);
    }
}

void stock_settle(struct stock *stock)
{
    update_door(stock);
    shed_excess(stock);
    serve_line(stock);
    if (stock_is_closed(stock))
        event_signal(&stock->changed);
    stock_unlock(stock);
}

void stock_visit(struct stock *stock)
{
    atomic_fetch_add_explicit(&stock->door, VISITOR, memory_order_relaxed);
}

void stock_leave(struct stock *stock)
{
    uint64_t door = atomic_load_explicit(&stock->door, memory_order_relaxed);
    while (!(door & KNOCK))
        if (atomic_compare_exchange_weak_explicit(&stock->door, &door, door - VISITOR,
                                                  memory_order_acq_rel, memory_order_relaxed))
            return;
    stock_lock(stock);
    atomic_fetch_sub_explicit(&stock->door, VISITOR, memory_order_relaxed);
    stock_settle(stock);
}

/* Returns the time when it woke. */
static lnw_ns sleep_in_line(struct stock *stock, struct borrower *borrower, lnw_ns now)
{
    lnw_ns backoff_end = now < borrower->create_after ? borrower->create_after : LNW_NEVER;
    uint32_t seen = event_read(&borrower->wake);
    stock->stats.waits += !borrower->slept;
    borrower->slept = true;
    stock_unlock(stock);
    event_wait(&borrower->wake, seen, MIN_OF(borrower->deadline, backoff_end));
    stock_lock(stock);
    lnw_ns woke = clock_now();
    stock->stats.wait_total = time_add(stock->stats.wait_total, woke - now);
    return woke;
}

lnw_status stock_wait(struct stock *stock, struct borrower *borrower)
{
    stock_lock(stock);
    serve_line(stock);
    borrower->status = LNW_ETIMEDOUT;
    TAILQ_INSERT_TAIL(&stock->line, borrower, link);
    stock->stats.waiters++;
    update_door(stock);
    lnw_ns now = clock_now();
    while (!serve(stock, borrower, now) && now < borrower->deadline)
        now = sleep_in_line(stock, borrower, now);
    if (borrower->status == LNW_ETIMEDOUT)
        leave_line(stock, borrower);
    stock_settle(stock);
    return borrower->status;
}

/* Gives a held entry to the first in line, if its patience is over, where no newcomer sees it. */
static bool hand_over(struct stock *stock, struct entry *entry)
{
    stock_lock(stock);
    struct borrower *first = TAILQ_FIRST(&stock->line);
    bool due = first && clock_now() - first->since >= PATIENCE && !has_excess(stock);
    if (due) {
        first->entry = entry;
        first->status = LNW_OK;
        leave_line(stock, first);
        event_signal(&first->wake);
        serve_line(stock);
    }
    stock_unlock(stock);
    return due;
}

void stock_shelve(struct stock *stock, struct entry *entry)
{
    for (uint64_t word; (word = entry_word(entry)) & ENTRY_LISTED;)
        if (entry_swap(entry, word, with_state(word, ENTRY_IDLE)))
            return;
    if (atomic_load_explicit(&stock->door, memory_order_relaxed) & KNOCK && hand_over(stock, entry))
        return;
    stock_visit(stock);
    entry_move(entry, ENTRY_IDLE, ENTRY_LISTED);
    stack_push(&stock->idle, &entry->link, entry->index);
    race_point();
    stock_leave(stock);
}

void stock_empty(struct stock *stock, struct entry *entry, uint64_t *why)
{
    void *resource = atomic_exchange_explicit(&entry->resource, NULL, memory_order_acq_rel);
    stock->config->destroy(resource, stock->config->user);
    stock_lock(stock);
    stock->stats.destroyed++;
    ++*why;
    stock_unlock(stock);
}

void stock_vacate(struct stock *stock, struct entry *entry)
{
    stock_lock(stock);
    make_vacant(stock, entry);
    stock_settle(stock);
}

void stock_retire(struct stock *stock, struct entry *entry, uint64_t *why)
{
    stock_empty(stock, entry, why);
    stock_vacate(stock, entry);
}

void stock_close(struct stock *stock)
{
    atomic_store_explicit(&stock->closed, true, memory_order_relaxed);
    stock->stats.min_idle = stock->stats.max = 0;
    for (struct borrower *borrower; (borrower = TAILQ_FIRST(&stock->line));) {
        serve(stock, borrower, 0);
        event_signal(&borrower->wake);
    }
}

bool stock_await_empty(struct stock *stock, lnw_ns deadline)
{
    for (;;) {
        stock_lock(stock);
        uint32_t seen = event_read(&stock->changed);
        bool empty =
            stock->size == 0 && atomic_load_explicit(&stock->door, memory_order_relaxed) < VISITOR;
        stock_unlock(stock);
        if (empty || !event_wait(&stock->changed, seen, deadline))
            return empty;
    }
}
