/* keepalive's clients. They judge the server's timeouts and replies by their own clock, without
 * lanewheel. */
#include "clients.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "must.h"
#include "system.h"

enum { MOST_CLIENTS = 3000, FEWEST_CLIENTS = 100, SPARE_FILES = 32, SLOW_CLIENTS = 8 };
enum { FLOOD_UPLOADS = 40000, QUERIES_EACH = 4 };

#define CHAT_PERIOD LNW_MS(500)
#define SHOW_LENGTH LNW_SEC(7)
#define PATIENCE LNW_SEC(20) /* for a timeout or a reply that does not come */
#define SWEEP_PERIOD LNW_MS(5)

/* Every client chats until its cue. Then: */
enum role {
    STEADY,  /* chats on */
    SLOW,    /* sends a request whose handler blocks, and chats on */
    FLOODER, /* sends seconds of work at once, then a query, and chats on */
    ASKER,   /* sends a few queries in place of its chat, each after the last one's reply */
    SILENT,  /* says no more, and waits to be timed out */
    QUITTER, /* hangs up on its next heartbeat */
    RACER,   /* says no more, and hangs up just as its idle timeout fires */
};

struct client {
    int fd; /* -1 once closed */
    enum role role;
    lnw_ns cue;
    lnw_ns last_sent; /* read before the send, so never after the server heard it */
    lnw_ns next_chat;
    lnw_ns longest_silence;
    unsigned queries;  /* sent so far */
    lnw_ns query_sent; /* 0 unless it awaits a reply */
};

/* Written by the child, and read by the parent after the child has exited. */
struct outcome {
    unsigned silent;    /* clients with that role */
    unsigned timed_out; /* closed by the server */
    unsigned early;     /* of those, without a long enough silence */
    unsigned missed;    /* silent, and never timed out */
    unsigned raced;     /* hung up after so long a silence that the server may have been first */

    unsigned queries;     /* sent, by all clients */
    lnw_ns flooders_wait; /* for its reply; 0 if none came */
    unsigned replies;     /* to the other clients */
    lnw_ns reply_times[MOST_CLIENTS * QUERIES_EACH];
};

static struct outcome *outcome;
static lnw_ns timeout;

/* The child. */
static struct client clients[MOST_CLIENTS];
static unsigned connected;

/* The parent. */
static pid_t child;
static int child_status;

static enum role role_of(unsigned index)
{
    static const enum role of_every_twenty[20] = {SILENT, SILENT, QUITTER, QUITTER, RACER, ASKER};
    if (index == SLOW_CLIENTS)
        return FLOODER;
    return index < SLOW_CLIENTS ? SLOW : of_every_twenty[index % 20];
}

static bool earned_timeout(const struct client *client)
{
    return client->longest_silence >= timeout || system_now() - client->last_sent >= timeout;
}

static void disconnect(struct client *client)
{
    close(client->fd);
    client->fd = -1;
    connected--;
}

static void hang_up(struct client *client)
{
    disconnect(client);
    outcome->raced += earned_timeout(client);
}

static void say(struct client *client, char packet)
{
    lnw_ns before = system_now();
    (void)send(client->fd, &packet, 1, MSG_NOSIGNAL); /* listen_to() sees a closed connection. */
    lnw_ns silence = system_now() - client->last_sent;
    if (silence > client->longest_silence)
        client->longest_silence = silence;
    client->last_sent = before;
}

static void ask(struct client *client)
{
    say(client, PACKET_QUERY);
    client->query_sent = client->last_sent;
    client->queries++;
    outcome->queries++;
}

static void flood(struct client *client)
{
    static char uploads[FLOOD_UPLOADS];
    memset(uploads, PACKET_UPLOAD, sizeof uploads);
    (void)send(client->fd, uploads, sizeof uploads, MSG_NOSIGNAL);
    ask(client);
}

static void take_reply(struct client *client)
{
    lnw_ns wait = system_now() - client->query_sent;
    client->query_sent = 0;
    if (client->role == FLOODER)
        outcome->flooders_wait = wait;
    else
        outcome->reply_times[outcome->replies++] = wait;
}

static void listen_to(struct client *client)
{
    char packets[64];
    ssize_t count = read(client->fd, packets, sizeof packets);
    if (count <= 0) {
        outcome->timed_out++;
        outcome->early += !earned_timeout(client);
        disconnect(client);
    } else if (memchr(packets, PACKET_REPLY, (size_t)count)) {
        take_reply(client);
    } else if (client->role == QUITTER && system_now() >= client->cue) {
        hang_up(client);
    }
}

static void chat(struct client *client, enum role role, lnw_ns now, lnw_ns curtain)
{
    bool awaits_reply = client->query_sent && now - client->query_sent < PATIENCE;
    if (role == ASKER && !client->query_sent && client->queries < QUERIES_EACH)
        ask(client);
    else if (now < curtain || awaits_reply)
        say(client, PACKET_ALIVE);
    else
        hang_up(client);
}

static void act(struct client *client, lnw_ns now, lnw_ns curtain)
{
    enum role role = now >= client->cue ? client->role : STEADY;
    if (role == SILENT) {
        if (now - client->last_sent >= PATIENCE) {
            outcome->missed++;
            disconnect(client);
        }
    } else if (role == RACER) {
        if (now - client->last_sent >= timeout)
            hang_up(client);
    } else if (role == SLOW) {
        say(client, PACKET_REQUEST);
        client->role = STEADY;
    } else if (role == FLOODER && client->queries == 0) {
        flood(client);
    } else if (now >= client->next_chat) {
        client->next_chat += CHAT_PERIOD;
        chat(client, role, now, curtain);
    }
}

static void connect_all(int epoll, int port, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        lnw_ns now = system_now();
        clients[i] = (struct client){.fd = loopback_connect(port),
                                     .role = role_of(i),
                                     .cue = now + LNW_SEC(1) + LNW_MS(i * 257 % 2000),
                                     .last_sent = now,
                                     .next_chat = now + LNW_MS(i) % CHAT_PERIOD};
        struct epoll_event event = {.events = EPOLLIN, .data.ptr = &clients[i]};
        MUST_SYS(epoll_ctl(epoll, EPOLL_CTL_ADD, clients[i].fd, &event));
        outcome->silent += clients[i].role == SILENT;
        connected++;
    }
}

/* Reads each packet as it comes, so that a reply's time is the server's and not the sweep's. */
static void listen_until(int epoll, lnw_ns end)
{
    while (system_now() < end) {
        static struct epoll_event events[MOST_CLIENTS];
        int ready = epoll_wait(epoll, events, MOST_CLIENTS, 1);
        for (int i = 0; i < ready; i++)
            listen_to(events[i].data.ptr);
    }
}

static void play(int port, unsigned count)
{
    int epoll = MUST_SYS(epoll_create1(0));
    connect_all(epoll, port, count);
    lnw_ns curtain = system_now() + SHOW_LENGTH;
    while (connected > 0) {
        listen_until(epoll, system_now() + SWEEP_PERIOD);
        lnw_ns now = system_now();
        for (unsigned i = 0; i < count; i++)
            if (clients[i].fd >= 0)
                act(&clients[i], now, curtain);
    }
}

/* The server and the clients are two processes, so each needs one file a connection. */
static unsigned clients_that_fit(void)
{
    struct rlimit files;
    MUST_SYS(getrlimit(RLIMIT_NOFILE, &files));
    files.rlim_cur = files.rlim_max;
    MUST_SYS(setrlimit(RLIMIT_NOFILE, &files));
    if (files.rlim_cur >= MOST_CLIENTS + SPARE_FILES)
        return MOST_CLIENTS;
    if (files.rlim_cur < FEWEST_CLIENTS + SPARE_FILES)
        die("the open-file limit is too low", "raise it with ulimit -n");
    printf("The open-file limit is %u, which leaves room for fewer clients than usual.\n",
           (unsigned)files.rlim_cur);
    return (unsigned)files.rlim_cur - SPARE_FILES;
}

void clients_start(int port, lnw_ns idle_timeout)
{
    unsigned count = clients_that_fit();
    printf("%u clients connect to 127.0.0.1:%d. Some go silent, some hang up, %d block a handler,\n"
           "and one floods the server with %d uploads.\n",
           count, port, SLOW_CLIENTS, FLOOD_UPLOADS);
    (void)fflush(stdout);

    timeout = idle_timeout;
    outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        die("mmap", "out of memory");
    child = MUST_SYS(fork());
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        play(port, count);
        _Exit(EXIT_SUCCESS);
    }
}

bool clients_running(void)
{
    if (child && MUST_SYS(waitpid(child, &child_status, WNOHANG)) == child)
        child = 0;
    return child != 0;
}

static int compare_times(const void *left, const void *right)
{
    lnw_ns a = *(const lnw_ns *)left;
    lnw_ns b = *(const lnw_ns *)right;
    return (a > b) - (a < b);
}

static double reply_ms(unsigned percentile)
{
    unsigned rank = outcome->replies ? (outcome->replies - 1) * percentile / 100 : 0;
    return (double)outcome->reply_times[rank] / 1e6;
}

static bool report_replies(void)
{
    unsigned unanswered = outcome->queries - outcome->replies - (outcome->flooders_wait > 0);
    qsort(outcome->reply_times, outcome->replies, sizeof(lnw_ns), compare_times);
    printf("replies:  p50 %.2f ms, p99 %.2f ms, max %.2f ms over %u queries of other clients\n",
           reply_ms(50), reply_ms(99), reply_ms(100), outcome->replies);
    printf("          (the flooder's waited %.1f s, behind its own uploads); %u unanswered: %s\n",
           (double)outcome->flooders_wait / 1e9, unanswered, unanswered ? "WRONG" : "ok");
    return unanswered == 0;
}

static bool report_timeouts(unsigned server_timeouts)
{
    bool counts_agree = server_timeouts >= outcome->timed_out &&
                        server_timeouts <= outcome->timed_out + outcome->raced;
    bool right = child_status == 0 && counts_agree && !outcome->early && !outcome->missed;
    printf("timeouts: %u, for %u silent clients and some that left at the deadline; "
           "%u early, %u missed: %s\n",
           server_timeouts, outcome->silent, outcome->early, outcome->missed,
           right ? "ok" : "WRONG");
    return right;
}

bool clients_report(unsigned server_timeouts)
{
    bool all_answered = report_replies();
    return report_timeouts(server_timeouts) && all_answered;
}
