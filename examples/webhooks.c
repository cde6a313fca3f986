/* Delivers webhooks with libcurl's multi interface, in order for each customer.
 *
 * A message is a job under its customer's key. It stays first in that line while its request is in
 * flight and while it waits to retry, and other customers go on meanwhile. The scheduler is
 * embedded in libcurl's loop, so all of this is one thread.
 *
 * Usage: webhooks [SECONDS]. On SIGTERM, or after that long, it drains for a bounded time and hands
 * back what is left. It brings its own unreliable receiver (scaffold/receiver.c).
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <curl/curl.h>
#include <lanewheel/lanewheel.h>

#include "scaffold/must.h"
#include "scaffold/receiver.h"
#include "scaffold/system.h"

enum { REQUEST_TIMEOUT_MS = 500, LONGEST_RETRY_AFTER = 3600, DRAIN_SECONDS = 2 };

struct sender {
    lnw_sched *sched;
    CURLM *multi;
    int signals;
    bool draining;
};

struct message {
    struct sender *sender;
    unsigned customer, number;
    lnw_ticket ticket; /* these three: of the attempt in flight */
    lnw_ns backoff;
    bool last_attempt;
};

static const lnw_task delivery;

static CURL *make_request(struct message *message)
{
    char body[64];
    (void)snprintf(body, sizeof body, "customer=%u&number=%u", message->customer, message->number);
    CURL *request = curl_easy_init();
    curl_easy_setopt(request, CURLOPT_URL, receiver_url());
    curl_easy_setopt(request, CURLOPT_PROXY, ""); /* The receiver is on this machine. */
    curl_easy_setopt(request, CURLOPT_COPYPOSTFIELDS, body);
    curl_easy_setopt(request, CURLOPT_TIMEOUT_MS, (long)REQUEST_TIMEOUT_MS);
    curl_easy_setopt(request, CURLOPT_PRIVATE, message);
    return request;
}

static lnw_next start_attempt(const lnw_call *call, void *arg)
{
    struct message *message = arg;
    CURL *request = make_request(message);
    if (curl_multi_add_handle(message->sender->multi, request) != CURLM_OK) {
        curl_easy_cleanup(request);
        return LNW_FAILED;
    }
    message->backoff = lnw_backoff(call, &delivery.retry, call->attempt);
    message->last_attempt = call->attempt >= delivery.retry.attempts;
    message->ticket = lnw_defer(call);
    return LNW_PENDING;
}

/* A request that timed out may have arrived all the same: receivers must expect duplicates. */
static lnw_next judge_response(CURL *request, const struct message *message)
{
    long status = 0;
    curl_off_t retry_after = 0;
    curl_easy_getinfo(request, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(request, CURLINFO_RETRY_AFTER, &retry_after);
    if (status / 100 == 2)
        return LNW_DONE;
    /* lnw_retry.attempts does not limit lnw_again(), so the last attempt must fail. */
    if (retry_after <= 0 || message->last_attempt)
        return LNW_FAILED;
    lnw_ns asked = LNW_SEC(retry_after < LONGEST_RETRY_AFTER ? retry_after : LONGEST_RETRY_AFTER);
    return lnw_again(asked > message->backoff ? asked : message->backoff);
}

static void finish_attempts(const struct sender *sender)
{
    int left;
    for (const CURLMsg *done; (done = curl_multi_info_read(sender->multi, &left));) {
        CURL *request = done->easy_handle;
        void *private = NULL;
        curl_easy_getinfo(request, CURLINFO_PRIVATE, &private);
        const struct message *message = private;
        MUST(lnw_complete(sender->sched, message->ticket, judge_response(request, message)));
        curl_multi_remove_handle(sender->multi, request);
        curl_easy_cleanup(request);
    }
}

/* Every accepted message comes here once, in its customer's order. A real sender would mark it as
 * sent (LNW_END_DONE), park it (LNW_END_FAILED), or save it for next time (LNW_END_SHUTDOWN). */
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
};

static bool send_message(struct sender *sender, unsigned customer, unsigned number)
{
    struct message *message = MUST_GET(malloc(sizeof *message));
    *message = (struct message){.sender = sender, .customer = customer, .number = number};
    if (lnw_submit(sender->sched, customer, &delivery, message) == LNW_OK)
        return true;
    free(message); /* Refused, so it is still ours. */
    return false;
}

/* The first signal starts the drain. The next, its alarm at the latest, hands back the rest: each
 * customer's once the request in flight has ended. */
static void take_signal(struct sender *sender)
{
    struct signalfd_siginfo signal;
    if (read(sender->signals, &signal, sizeof signal) != sizeof signal)
        return;
    if (sender->draining) {
        puts("handing back what is left");
        MUST(lnw_stop(sender->sched, LNW_DISCARD));
        return;
    }
    printf("draining for at most %d s\n", DRAIN_SECONDS);
    MUST(lnw_stop(sender->sched, LNW_DRAIN));
    sender->draining = true;
    alarm(DRAIN_SECONDS);
}

static void run_until_stopped(struct sender *sender)
{
    struct curl_waitfd watched[] = {{.fd = lnw_fd(sender->sched), .events = CURL_WAIT_POLLIN},
                                    {.fd = sender->signals, .events = CURL_WAIT_POLLIN}};
    while (lnw_join(sender->sched, 0) == LNW_ETIMEDOUT) {
        int in_flight;
        if (curl_multi_poll(sender->multi, watched, 2, 1000, NULL) != CURLM_OK ||
            curl_multi_perform(sender->multi, &in_flight) != CURLM_OK)
            die("libcurl", "its loop failed");
        finish_attempts(sender);
        take_signal(sender);
        MUST(lnw_poll(sender->sched, 256));
    }
}

int main(int argc, char **argv)
{
    int seconds = argc > 1 ? must_be_number(argv[1], 1, 86400) : 3;
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    sigset_t stop_signals = block_stop_signals();
    alarm((unsigned)seconds);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        die("libcurl", "it cannot start");
    receiver_start();

    struct sender sender = {.multi = MUST_GET(curl_multi_init()),
                            .signals = MUST_SYS(signalfd(-1, &stop_signals, SFD_NONBLOCK))};
    MUST(lnw_create(&(lnw_config){.mode = LNW_EMBEDDED}, &sender.sched));
    unsigned accepted = 0;
    for (unsigned number = 1; number <= MESSAGES_EACH; number++)
        for (unsigned customer = 0; customer < CUSTOMERS; customer++)
            accepted += send_message(&sender, customer, number);

    run_until_stopped(&sender);
    MUST(lnw_destroy(sender.sched));
    curl_multi_cleanup(sender.multi);
    curl_global_cleanup();
    close(sender.signals);
    return receiver_stop_and_report(accepted) ? EXIT_SUCCESS : EXIT_FAILURE;
}
