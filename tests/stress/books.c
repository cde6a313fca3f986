/* Keeps and checks books.h. */
#include "books.h"

#include <string.h>
#include <unistd.h>

#include "require.h"

struct account {
    _Atomic(uint64_t) clock; /* submitters; it orders them among themselves only */
    atomic_uint inside;

    /* The key's callbacks. */
    pid_t thread;
    struct entry *first_in_line;
    uint64_t latest_submit;
};

static struct {
    bool pinned;
    atomic_size_t count;
    atomic_long live[2]; /* jobs and timers: counted in late and out early */
    struct account accounts[BOOKS_KEYS];
    struct entry entries[BOOKS_ENTRIES];
} books;

void books_open(bool pinned)
{
    memset(&books, 0, sizeof books);
    books.pinned = pinned;
}

struct entry *books_add(void)
{
    size_t index = ADD(books.count, 1);
    return index < BOOKS_ENTRIES ? &books.entries[index] : NULL;
}

size_t books_count(void)
{
    size_t count = LOAD(books.count);
    return count < BOOKS_ENTRIES ? count : BOOKS_ENTRIES;
}

struct entry *books_entry(size_t index)
{
    return &books.entries[index];
}

static bool stands_in_line(const struct entry *entry)
{
    return !entry->is_timer && !entry->unordered;
}

void books_offer(struct entry *entry)
{
    if (stands_in_line(entry))
        entry->submit_began = ++books.accounts[entry->key].clock;
}

long books_accept(struct entry *entry)
{
    if (stands_in_line(entry))
        STORE(entry->submit_returned, ++books.accounts[entry->key].clock);
    atomic_store_explicit(&entry->accepted, true, memory_order_release);
    return ADD(books.live[entry->is_timer], !entry->is_follow_up) + 1;
}

void books_cancel(struct entry *timer, lnw_status answer)
{
    if (answer < 0)
        return;
    REQUIRE(answer == LNW_RUNNING || !LOAD(timer->running));
    REQUIRE(ADD(timer->cancels, 1) == 0);
    /* The run in progress may not have reached the books yet. */
    STORE(timer->runs_allowed, LOAD(timer->runs) + (answer == LNW_RUNNING));
}

static void enter_key(const struct entry *entry, lnw_key key)
{
    REQUIRE(!LOAD(entry->released) && key == entry->key);
    REQUIRE(entry->result != LNW_PENDING);
    if (entry->unordered)
        return;
    struct account *account = &books.accounts[key];
    REQUIRE(ADD(account->inside, 1) == 0);
    pid_t thread = gettid();
    REQUIRE(!books.pinned || !account->thread || account->thread == thread);
    account->thread = thread;
}

static void leave_key(const struct entry *entry)
{
    if (!entry->unordered)
        ADD(books.accounts[entry->key].inside, -1);
}

/* A job's turn lasts from its first callback to its release. */
static void take_turn(struct entry *job)
{
    struct account *account = &books.accounts[job->key];
    if (account->first_in_line == job)
        return;
    REQUIRE(!account->first_in_line);
    account->first_in_line = job;
    job->latest_submit_ahead = account->latest_submit;
    if (job->submit_began > account->latest_submit)
        account->latest_submit = job->submit_began;
}

static bool has_finished(const struct entry *entry)
{
    return entry->attempt && (entry->result == LNW_DONE || entry->result == LNW_STOP);
}

static bool has_failed(const struct entry *entry)
{
    return entry->attempt && !has_finished(entry) && entry->result < lnw_again(0);
}

static bool has_given_up(const struct entry *entry)
{
    return entry->result == LNW_GIVE_UP ||
           (has_failed(entry) && entry->failures + 1 >= entry->task->retry.attempts);
}

static void check_timer_run(const struct entry *timer, const lnw_call *call)
{
    lnw_ns not_before = LOAD(timer->not_before);
    lnw_ns now = lnw_now(call->sched);
    REQUIRE(now >= not_before && now >= call->due);
    REQUIRE(call->timer.node == timer->timer.node && call->timer.id == timer->timer.id);
    REQUIRE(timer->result != LNW_STOP);
}

void books_run_begins(struct entry *entry, const lnw_call *call)
{
    STORE(entry->running, true);
    ADD(entry->runs, 1);
    enter_key(entry, call->key);
    if (entry->is_timer)
        check_timer_run(entry, call);
    else
        REQUIRE(!has_finished(entry) && !has_given_up(entry));
    REQUIRE(call->attempt == entry->attempt + 1 || (entry->is_timer && call->attempt == 1));
    entry->failures += has_failed(entry);
    entry->attempt = call->attempt;
    entry->was_told = false;
    if (stands_in_line(entry))
        take_turn(entry);
}

void books_run_returns(struct entry *entry)
{
    leave_key(entry);
    STORE(entry->running, false);
}

static void check_end(const struct entry *entry, const lnw_end *end)
{
    bool done = end->why == LNW_END_DONE;
    bool failed = end->why == LNW_END_FAILED;
    REQUIRE(end->attempts == entry->attempt);
    REQUIRE(!done || has_finished(entry));
    REQUIRE(!failed || (has_given_up(entry) && !entry->periodic));
    REQUIRE(entry->is_timer || done == has_finished(entry));
    REQUIRE(entry->is_timer || failed == (has_given_up(entry) && !entry->was_told));
    REQUIRE(end->why != LNW_END_REPLACED || entry->task->unique == LNW_UNIQUE_REPLACE);
    REQUIRE(end->why != LNW_END_DROPPED || (!entry->is_timer && !entry->attempt));
}

void books_release_begins(struct entry *entry, const lnw_end *end)
{
    ADD(books.live[entry->is_timer], -!entry->is_follow_up);
    REQUIRE(!LOAD(entry->running));
    enter_key(entry, end->key);
    check_end(entry, end);
    entry->why = end->why;
    bool left_the_line = end->why == LNW_END_REPLACED || end->why == LNW_END_DROPPED;
    if (stands_in_line(entry) && (entry->attempt || !left_the_line)) {
        take_turn(entry);
        books.accounts[entry->key].first_in_line = NULL;
    }
}

void books_release_returns(struct entry *entry)
{
    leave_key(entry);
    atomic_store_explicit(&entry->released, true, memory_order_release);
}

bool books_balance(void)
{
    for (size_t i = 0; i < books_count(); i++)
        if (books.entries[i].accepted && !books.entries[i].released)
            return false;
    return true;
}

static void audit(const struct entry *entry)
{
    REQUIRE(entry->accepted == entry->released);
    REQUIRE(entry->accepted || !entry->runs);
    REQUIRE(entry->submit_returned >= entry->latest_submit_ahead);
    if (entry->cancels)
        REQUIRE(entry->why == LNW_END_CANCELLED && entry->runs <= entry->runs_allowed);
    else if (entry->is_timer && entry->task->unique == LNW_UNIQUE_NO)
        REQUIRE(entry->why != LNW_END_CANCELLED);
}

size_t books_audit(void)
{
    size_t accepted = 0;
    for (size_t i = 0; i < books_count(); i++) {
        accepted += books.entries[i].accepted;
        audit(&books.entries[i]);
    }
    return accepted;
}
