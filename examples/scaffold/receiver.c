/* An HTTP server that answers 500, 429 or 410, or stalls, and knows only as much HTTP as that
 * takes. One thread serves one request a connection, in the order that they connected. */
#include "receiver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "must.h"
#include "system.h"

/* Customers with troubles. The others have none. */
enum { FLAKY, THROTTLED, STALLING, POISONED, MOVED };

enum answer { TAKE, FAIL, THROTTLE, REFUSE, STALL, ANSWERS };

struct customer {
    /* The server's thread. */
    unsigned latest;   /* the highest number seen */
    unsigned tries;    /* requests for that number */
    unsigned requests; /* in all */
    int stalled;       /* a connection left without an answer, or -1 */
    bool taken[MESSAGES_EACH + 1];

    /* The customer's key. */
    unsigned ended;
    bool delivered[MESSAGES_EACH + 1];
};

static struct customer customers[CUSTOMERS];
static pthread_t thread;
static int listener;
static char url[64];
static lnw_ns started;

/* The server's thread. */
static unsigned answers[ANSWERS], out_of_order, too_soon;

/* The sender's callbacks. */
static atomic_uint delivered, given_up, expired, handed_back, ended_out_of_order;

static enum answer choose_answer(size_t customer, unsigned number, unsigned tries)
{
    if (customer == FLAKY && number % 5 == 0 && tries <= 2)
        return FAIL;
    if (customer == THROTTLED && tries == 1)
        return THROTTLE;
    if (customer == STALLING && number % 20 == 1 && tries == 1)
        return STALL;
    if (customer == POISONED && number == 7)
        return FAIL;
    if (customer == MOVED && number == 9)
        return REFUSE;
    return TAKE;
}

static void check_arrival(struct customer *customer, unsigned number)
{
    out_of_order += number < customer->latest;
    if (number > customer->latest) {
        customer->latest = number;
        customer->tries = 0;
    }
    customer->tries++;
    lnw_ns earned = (system_now() - started) * AGREED_PER_SECOND / LNW_SEC(1);
    too_soon += ++customer->requests > AGREED_BURST + earned;
}

static void respond(int fd, const char *status)
{
    dprintf(fd, "HTTP/1.1 %s\r\nContent-Length: 7\r\nConnection: close\r\n\r\nprivate", status);
    close(fd);
}

static void answer_request(int fd, size_t id, unsigned number)
{
    struct customer *customer = &customers[id];
    check_arrival(customer, number);
    enum answer answer = choose_answer(id, number, customer->tries);
    answers[answer]++;
    if (answer == TAKE) {
        customer->taken[number] = true;
        respond(fd, "200 OK");
    } else if (answer == FAIL) {
        respond(fd, "500 Internal Server Error");
    } else if (answer == THROTTLE) {
        respond(fd, "429 Too Many Requests\r\nRetry-After: 1");
    } else if (answer == REFUSE) {
        respond(fd, "410 Gone");
    } else {
        if (customer->stalled >= 0)
            close(customer->stalled);
        customer->stalled = fd;
    }
}

/* The number after `name`, or -1. */
static long field(const char *text, const char *name)
{
    const char *found = strstr(text, name);
    return found ? strtol(found + strlen(name), NULL, 10) : -1;
}

/* Reads a request. Gives its body, or NULL if the connection ended first. */
static const char *read_body(int fd, char *request, size_t size)
{
    size_t length = 0;
    for (ssize_t count; (count = read(fd, request + length, size - 1 - length)) > 0;) {
        length += (size_t)count;
        request[length] = '\0';
        const char *gap = strstr(request, "\r\n\r\n");
        if (gap && (long)strlen(gap + 4) >= field(request, "Content-Length:"))
            return gap + 4;
    }
    return NULL;
}

static void *serve(void *unused)
{
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0;) {
        char request[1024];
        const char *body = read_body(fd, request, sizeof request);
        long customer = body ? field(body, "customer=") : -1;
        long number = body ? field(body, "number=") : -1;
        if (customer >= 0 && customer < CUSTOMERS && number >= 1 && number <= MESSAGES_EACH)
            answer_request(fd, (size_t)customer, (unsigned)number);
        else
            respond(fd, "400 Bad Request");
    }
    return unused;
}

void receiver_start(void)
{
    for (size_t i = 0; i < CUSTOMERS; i++)
        customers[i].stalled = -1;
    started = system_now();
    listener = loopback_listen();
    (void)snprintf(url, sizeof url, "http://127.0.0.1:%d/", loopback_port(listener));
    if (pthread_create(&thread, NULL, serve, NULL) != 0)
        die("pthread_create", "failed");
    printf("%d customers get %d messages each at %s, which fails, throttles and stalls.\n",
           CUSTOMERS, MESSAGES_EACH, url);
}

const char *receiver_url(void)
{
    return url;
}

void receiver_note_end(unsigned customer, unsigned number, const lnw_end *end)
{
    ended_out_of_order += number != ++customers[customer].ended;
    customers[customer].delivered[number] = end->why == LNW_END_DONE;
    delivered += end->why == LNW_END_DONE;
    given_up += end->why == LNW_END_FAILED;
    expired += end->why == LNW_END_EXPIRED;
    handed_back += end->why == LNW_END_SHUTDOWN;
    if (end->why == LNW_END_FAILED)
        printf("gave up on message %u of customer %u after %u attempts\n", number, customer,
               end->attempts);
    if (end->why == LNW_END_EXPIRED && number == MESSAGES_EACH)
        printf("the backlog of customer %u has expired\n", customer);
}

/* Messages that the sender counts as delivered and the server never took. */
static unsigned count_lost(void)
{
    unsigned lost = 0;
    for (size_t i = 0; i < CUSTOMERS; i++)
        for (size_t number = 1; number <= MESSAGES_EACH; number++)
            lost += customers[i].delivered[number] && !customers[i].taken[number];
    return lost;
}

bool receiver_stop_and_report(unsigned accepted)
{
    shutdown(listener, SHUT_RDWR); /* Makes accept() fail. */
    pthread_join(thread, NULL);
    close(listener);

    unsigned disorder = out_of_order + ended_out_of_order;
    unsigned lost = count_lost();
    bool orderly = !disorder && !lost;
    bool balances = delivered + given_up + expired + handed_back == accepted;
    printf("receiver: %u taken, %u answered 500, %u answered 429, %u answered 410, %u stalled\n",
           answers[TAKE], answers[FAIL], answers[THROTTLE], answers[REFUSE], answers[STALL]);
    printf("order:    %u out of order, %u lost: %s\n", disorder, lost, orderly ? "ok" : "WRONG");
    printf("rate:     %u too soon: %s\n", too_soon, too_soon ? "WRONG" : "ok");
    printf("ledger:   %u delivered + %u given up + %u expired + %u handed back = %u accepted: %s\n",
           delivered, given_up, expired, handed_back, accepted, balances ? "ok" : "WRONG");
    return orderly && !too_soon && balances;
}
