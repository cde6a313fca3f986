/* Keeps and checks books.h. */
#include "books.h"

#include <string.h>
#include <unistd.h>

#include "require.h"

struct account {
    _Atomic(uint64_t) clock; /* submitters; it orders them among themselves only */
    atomic_uint inside;
    atomic_bool was_cancelled;

    /* The key's callbacks. */
    pid_t thread;
    struct entry *first_in_line;
    uint64_t latest_submit;
    bool is_handed_back;
};

static struct {
    lnw_sched *sched;
    bool pinned;
    lnw_ns opened_at;
    atomic_uint running_of_task, running_of_tenant; /* counted in late and out early */
    atomic_uint attempts_at_rate;
    atomic_size_t count;
    atomic_long live[2]; /* jobs and timers: counted in late and out early */
    struct account accounts[BOOKS_KEYS];
    struct entry entries[BOOKS_ENTRIES];
} books;

void books_open(lnw_sched *sched, bool pinned)
{
    memset(&books, 0, sizeof books);
    books.sched = sched;
    books.pinned = pinned;
    books.opened_at = lnw_now(sched);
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
    entry->offered_at = entry->task->expire_after ? lnw_now(books.sched) : 0;
    if (stands_in_line(entry))
        entry->submit_began = ++books.accounts[entry->key].clock;
}

static bool takes_room(const struct entry *entry)
{
    return !entry->is_follow_up && !entry->is_close;
}

long books_accept(struct entry *entry)
{
    if (stands_in_line(entry))
        STORE(entry->submit_returned, ++books.accounts[entry->key].clock);
    atomic_store_explicit(&entry->accepted, true, memory_order_release);
    return ADD(books.live[entry->is_timer], takes_room(entry)) + 1;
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

void books_cancel_jobs(lnw_key key)
{
    STORE(books.accounts[key].was_cancelled, true);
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

/* The bucket starts full, and waiters may keep the tokens of a tick and 10 ms more. */
static void check_rate(const lnw_limit *limit)
{
    double attempts = ADD(books.attempts_at_rate, 1) + 1;
    lnw_ns time = lnw_now(books.sched) - books.opened_at + LNW_MS(1) + LNW_MS(10);
    REQUIRE(attempts <= limit->burst + limit->per_second * (double)time / 1e9);
}

static void check_job_run(struct entry *job, const lnw_call *call)
{
    const lnw_task *task = job->task;
    REQUIRE(!has_finished(job) && !has_given_up(job) && !job->is_overdue);
    REQUIRE(!job->was_told || task->timeout);
    REQUIRE(job->unordered || !books.accounts[job->key].is_handed_back);
    REQUIRE(!task->limit.running || ADD(books.running_of_task, 1) < BOOKS_RUNNING);
    REQUIRE(!job->is_of_tenant || ADD(books.running_of_tenant, 1) < BOOKS_RUNNING);
    if (task->limit.per_second > 0)
        check_rate(&task->limit);
    if (task->expire_after && !job->attempt)
        job->first_run_at = lnw_now(books.sched);
    STORE(job->attempt_in_progress, call->attempt);
}

void books_run_begins(struct entry *entry, const lnw_call *call)
{
    STORE(entry->running, true);
    ADD(entry->runs, 1);
    enter_key(entry, call->key);
    if (entry->is_timer)
        check_timer_run(entry, call);
    else
        check_job_run(entry, call);
    REQUIRE(call->attempt == entry->attempt + 1 || (entry->is_timer && call->attempt == 1));
    entry->failures += has_failed(entry);
    entry->attempt = call->attempt;
    entry->was_told = false;
    if (stands_in_line(entry))
        take_turn(entry);
}

void books_attempt_ends(struct entry *job)
{
    STORE(job->attempt_in_progress, 0);
    if (job->task->limit.running)
        ADD(books.running_of_task, -1);
    if (job->is_of_tenant)
        ADD(books.running_of_tenant, -1);
}

uint32_t books_interrupt_begins(struct entry *job)
{
    uint32_t attempt = LOAD(job->attempt_in_progress);
    REQUIRE(!LOAD(job->is_ending) && job->interrupts++ <= LOAD(job->runs));
    REQUIRE(!attempt || attempt != job->interrupted_attempt);
    job->interrupted_attempt = attempt;
    return attempt;
}

void books_interrupt_returns(struct entry *job, uint32_t attempt)
{
    REQUIRE(!LOAD(job->is_ending) && (!attempt || attempt == LOAD(job->runs)));
}

void books_run_returns(struct entry *entry, lnw_next result)
{
    lnw_ns lifetime = entry->task->expire_after;
    entry->is_overdue = lifetime && lnw_now(books.sched) >= entry->first_run_at + lifetime;
    if (!entry->is_timer && result != LNW_PENDING)
        books_attempt_ends(entry);
    leave_key(entry);
    STORE(entry->running, false);
}

static void check_timer_end(const struct entry *timer, lnw_why why)
{
    lnw_unique unique = timer->task->unique;
    REQUIRE(why != LNW_END_DONE || has_finished(timer));
    REQUIRE(why != LNW_END_FAILED || (has_given_up(timer) && !timer->periodic));
    REQUIRE(why != LNW_END_REPLACED || unique == LNW_UNIQUE_REPLACE ||
            (unique == LNW_UNIQUE_MERGE && timer->attempt));
    REQUIRE(why != LNW_END_DROPPED && why != LNW_END_EXPIRED);
}

static void check_job_end(const struct entry *job, lnw_why why)
{
    const lnw_task *task = job->task;
    /* It may have been told of its timeout, or of something that ends it. */
    bool may_differ = (job->was_told && task->timeout) || job->interrupts;
    REQUIRE((why == LNW_END_DONE) == has_finished(job));
    REQUIRE(why != LNW_END_FAILED || has_given_up(job));
    REQUIRE(may_differ || (why == LNW_END_FAILED) == (has_given_up(job) && !job->was_told));
    REQUIRE(why != LNW_END_REPLACED || task->unique == LNW_UNIQUE_REPLACE);
    REQUIRE(why != LNW_END_DROPPED || !job->attempt);
    REQUIRE(why != LNW_END_CANCELLED || job->is_member ||
            (!job->unordered && LOAD(books.accounts[job->key].was_cancelled)));
    REQUIRE(why != LNW_END_EXPIRED ||
            (task->expire_after && lnw_now(books.sched) >= job->offered_at + task->expire_after));
}

void books_release_begins(struct entry *entry, const lnw_end *end)
{
    ADD(books.live[entry->is_timer], -(long)takes_room(entry));
    STORE(entry->is_ending, true);
    REQUIRE(!LOAD(entry->running) && end->attempts == entry->attempt && end->sched == books.sched);
    enter_key(entry, end->key);
    if (entry->is_close)
        REQUIRE(!entry->timer_ahead || LOAD(entry->timer_ahead->released));
    else
        (entry->is_timer ? check_timer_end : check_job_end)(entry, end->why);
    entry->why = end->why;
    bool left_the_line = end->why == LNW_END_REPLACED || end->why == LNW_END_DROPPED;
    if (stands_in_line(entry) && (entry->attempt || !left_the_line)) {
        take_turn(entry);
        books.accounts[entry->key].first_in_line = NULL;
        books.accounts[entry->key].is_handed_back |= end->why == LNW_END_SHUTDOWN;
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

bool books_work_has_ended(void)
{
    for (size_t i = 0; i < books_count(); i++)
        if (books.entries[i].accepted && !books.entries[i].released && !books.entries[i].is_close)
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
