/* Delivers webhooks with libcurl's multi interface, in order for each customer.
 *
 * A message is a job under its customer's key, in its customer's group. It stays first in that line
 * while its request is in flight, and while it waits for a retry or for the customer's rate limit.
 * None of these holds a worker: one thread runs libcurl's loop for all the requests.
 *
 * Usage: webhooks [SECONDS]. Each second it prints a table of the customers in most trouble. On
 * SIGTERM, or after that long, it drains for a bounded time and hands back what is left. It brings
 * its own unreliable receiver (scaffold/receiver.c).
 */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <curl/curl.h>
#include <lanewheel/lanewheel.h>

#include "scaffold/must.h"
#include "scaffold/receiver.h"
#include "scaffold/system.h"

enum { GONE = 410, LONGEST_RETRY_AFTER = 3600, GRACE_SECONDS = 2, TABLE_ROWS = 5 };

struct sender {
    lnw_sched *sched;
    lnw_group *customers[CUSTOMERS];
    CURLM *multi;
    pthread_t loop;
    int requests[2]; /* a pipe that carries each request to the loop, and then NULL to end it */
};

struct message {
    struct sender *sender;
    unsigned customer, number;
    lnw_ticket ticket; /* of the attempt in flight */
    atomic_bool interrupted;
};

/* The loop's thread. */

/* A request that timed out may have arrived all the same: receivers must expect duplicates. */
static lnw_next judge_response(CURL *request)
{
    long status = 0;
    curl_off_t retry_after = 0;
    curl_easy_getinfo(request, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(request, CURLINFO_RETRY_AFTER, &retry_after);
    if (status / 100 == 2)
        return LNW_DONE;
    if (status == GONE)
        return LNW_GIVE_UP;
    if (retry_after <= 0)
        return LNW_FAILED;
    /* This is no failure, so it is expire_after that bounds it. */
    return lnw_again(
        LNW_SEC(retry_after < LONGEST_RETRY_AFTER ? retry_after : LONGEST_RETRY_AFTER));
}

/* The completion comes last, since the message may be freed as soon as it has begun. */
static void finish_request(const struct sender *sender, CURL *request)
{
    void *private = NULL;
    curl_easy_getinfo(request, CURLINFO_PRIVATE, &private);
    struct message *message = private;
    lnw_next result = judge_response(request);
    curl_multi_remove_handle(sender->multi, request);
    curl_easy_cleanup(request);
    message->interrupted = false;
    MUST(lnw_complete(sender->sched, message->ticket, result));
}

static void *run_loop(void *arg)
{
    const struct sender *sender = arg;
    struct curl_waitfd watched = {.fd = sender->requests[0], .events = CURL_WAIT_POLLIN};
    for (;;) {
        for (CURL *request; read(watched.fd, &request, sizeof request) > 0;) {
            if (!request)
                return NULL;
            if (curl_multi_add_handle(sender->multi, request) != CURLM_OK)
                finish_request(sender, request);
        }
        int left;
        if (curl_multi_perform(sender->multi, &left) != CURLM_OK)
            die("curl_multi_perform", "failed");
        for (const CURLMsg *done; (done = curl_multi_info_read(sender->multi, &left));)
            finish_request(sender, done->easy_handle);
        if (curl_multi_poll(sender->multi, &watched, 1, 1000, NULL) != CURLM_OK)
            die("curl_multi_poll", "failed");
    }
}

/* Without this, libcurl would print it. */
static size_t discard_body(const char *bytes, size_t size, size_t count, void *unused)
{
    (void)bytes;
    (void)unused;
    return size * count;
}

/* libcurl asks at each turn of its loop. */
static int should_abort(void *arg, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                        curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const struct message *message = arg;
    return message->interrupted;
}

/* The scheduler's callbacks. */

static CURL *make_request(struct message *message)
{
    char body[64];
    (void)snprintf(body, sizeof body, "customer=%u&number=%u", message->customer, message->number);
    CURL *request = MUST_GET(curl_easy_init());
    curl_easy_setopt(request, CURLOPT_URL, receiver_url());
    curl_easy_setopt(request, CURLOPT_PROXY, ""); /* The receiver is on this machine. */
    curl_easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(request, CURLOPT_COPYPOSTFIELDS, body);
    curl_easy_setopt(request, CURLOPT_WRITEFUNCTION, discard_body);
    curl_easy_setopt(request, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(request, CURLOPT_XFERINFOFUNCTION, should_abort);
    curl_easy_setopt(request, CURLOPT_XFERINFODATA, message);
    curl_easy_setopt(request, CURLOPT_PRIVATE, message);
    return request;
}

static void pass_to_loop(const struct sender *sender, CURL *request)
{
    MUST_SYS((int)write(sender->requests[1], &request, sizeof request));
}

static lnw_next start_attempt(const lnw_call *call, void *arg)
{
    struct message *message = arg;
    /* Either this attempt's interrupt came before its run, or the last one's came after its end. */
    if (atomic_exchange(&message->interrupted, false) && lnw_interrupted(call))
        return LNW_FAILED;
    message->ticket = lnw_defer(call);
    pass_to_loop(message->sender, make_request(message));
    return LNW_PENDING;
}

static void interrupt_attempt(void *arg)
{
    struct message *message = arg;
    message->interrupted = true;
    curl_multi_wakeup(message->sender->multi);
}

/* Every accepted message comes here once, in its customer's order. A real sender would mark it as
 * sent (done), park it (failed or expired), or save it for next time (shutdown). */
static void end_message(const lnw_end *end, void *arg)
{
    struct message *message = arg;
    receiver_note_end(message->customer, message->number, end);
    free(message);
}

static const lnw_task delivery = {
    .name = "webhook",
    .run = start_attempt,
    .release = end_message,
    .retry = {.attempts = 5, .base = LNW_MS(50), .cap = LNW_SEC(1), .jitter = 0.5},
    .timeout = LNW_SEC(1),
    .interrupt = interrupt_attempt,
    .limit = {.running = 100}, /* so that sockets and the pipe never run out */
    .expire_after = LNW_SEC(8),
};

/* The main thread. */

static bool send_message(struct sender *sender, unsigned customer, unsigned number)
{
    struct message *message = MUST_GET(malloc(sizeof *message));
    *message = (struct message){.sender = sender, .customer = customer, .number = number};
    const lnw_job job = {
        .key = customer, .task = &delivery, .arg = message, .group = sender->customers[customer]};
    if (lnw_submit_job(sender->sched, &job) == LNW_OK)
        return true;
    free(message); /* Refused, so it is still ours. */
    return false;
}

static void start_sender(struct sender *sender)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        die("libcurl", "it cannot start");
    sender->multi = MUST_GET(curl_multi_init());
    MUST_SYS(pipe2(sender->requests, O_NONBLOCK));
    MUST(lnw_create(NULL, &sender->sched));
    const lnw_limit agreed = {.per_second = AGREED_PER_SECOND, .burst = AGREED_BURST};
    for (size_t i = 0; i < CUSTOMERS; i++) {
        MUST(lnw_group_create(sender->sched, &sender->customers[i]));
        MUST(lnw_group_discard_outcomes(sender->customers[i]));
        MUST(lnw_group_limit(sender->customers[i], agreed));
    }
    if (pthread_create(&sender->loop, NULL, run_loop, sender) != 0)
        die("pthread_create", "failed");
}

/* The loop ends after the scheduler, since it completes the attempts that are still in flight. */
static void stop_sender(struct sender *sender)
{
    printf("draining for at most %d s\n", GRACE_SECONDS);
    lnw_shutdown(sender->sched, LNW_SEC(GRACE_SECONDS));
    MUST(lnw_destroy(sender->sched));
    for (size_t i = 0; i < CUSTOMERS; i++)
        lnw_group_destroy(sender->customers[i]);
    pass_to_loop(sender, NULL);
    pthread_join(sender->loop, NULL);
    close(sender->requests[0]);
    close(sender->requests[1]);
    curl_multi_cleanup(sender->multi);
    curl_global_cleanup();
}

/* The key is the customer, so the scheduler knows who is in trouble. */
static void print_troubled_customers(const struct sender *sender)
{
    lnw_troubled_key worst[TABLE_ROWS];
    size_t count;
    MUST(lnw_troubled_keys(sender->sched, worst, TABLE_ROWS, &count));
    flockfile(stdout);
    if (count > 0)
        printf("| customer | state    | backlog | attempt |  oldest |\n");
    for (const lnw_troubled_key *row = worst; row < worst + count; row++)
        printf("| %8" PRIu64 " | %-8s | %7" PRIu64 " | %7" PRIu32 " | %5.1f s |\n", row->key,
               lnw_key_state_name(row->state), row->backlog, row->attempt, (double)row->age / 1e9);
    funlockfile(stdout);
}

int main(int argc, char **argv)
{
    int seconds = argc > 1 ? must_be_number(argv[1], 1, 86400) : 3;
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    sigset_t stop_signals = block_stop_signals();
    alarm((unsigned)seconds);
    receiver_start();

    struct sender sender;
    start_sender(&sender);
    unsigned accepted = 0;
    for (unsigned number = 1; number <= MESSAGES_EACH; number++)
        for (unsigned customer = 0; customer < CUSTOMERS; customer++)
            accepted += send_message(&sender, customer, number);

    while (sigtimedwait(&stop_signals, NULL, &(struct timespec){.tv_sec = 1}) < 0)
        print_troubled_customers(&sender);
    stop_sender(&sender);
    return receiver_stop_and_report(accepted) ? EXIT_SUCCESS : EXIT_FAILURE;
}
