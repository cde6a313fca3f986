/* A TCP server that keeps thousands of connections alive.
 *
 * Each connection has a heartbeat, and an idle timeout that every packet postpones. The main
 * thread reads the sockets; everything else is a callback under the connection's key. A key's
 * callbacks never overlap, so a connection needs no lock and no reference count, and a client
 * that blocks its handler or floods the server delays no other.
 *
 * It brings its own clients (scaffold/clients.c) and stops when they have left.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <lanewheel/lanewheel.h>

#include "scaffold/clients.h"
#include "scaffold/must.h"
#include "scaffold/system.h"
#include "scaffold/tally.h"

#define HEARTBEAT LNW_MS(500)
#define IDLE_TIMEOUT LNW_SEC(3)

struct server {
    lnw_sched *sched;
    int listener;
    int epoll;
    lnw_key next_key;
};

struct connection {
    int fd;
    lnw_key key;
    lnw_timer heartbeat, idle; /* the main thread */
    lnw_ns blocked_until;      /* the key's callbacks */
};

static lnw_next send_heartbeat(const lnw_call *call, void *arg)
{
    struct connection *connection = arg;
    if (call->due < connection->blocked_until)
        tally.held_beats++;
    else
        tally_beat(lnw_now(call->sched) - call->due);
    /* A dead peer is noticed by the main thread, or by the idle timeout. */
    (void)send(connection->fd, &(char){PACKET_HEARTBEAT}, 1, MSG_NOSIGNAL);
    return LNW_DONE;
}

static lnw_next time_out(const lnw_call *call, void *arg)
{
    (void)call;
    const struct connection *connection = arg;
    tally.timed_out++;
    shutdown(connection->fd, SHUT_RDWR); /* The main thread reads the end of the stream. */
    return LNW_STOP;                     /* Not LNW_DONE, which a late packet's reset overrides. */
}

static lnw_next handle_request(const lnw_call *call, void *arg)
{
    struct connection *connection = arg;
    tally.blocked++;
    usleep(1500 * 1000); /* Stands for a slow database or disk. */
    tally.blocked--;
    connection->blocked_until = lnw_now(call->sched);
    return LNW_DONE;
}

static lnw_next handle_upload(const lnw_call *call, void *arg)
{
    (void)arg;
    for (lnw_ns end = lnw_now(call->sched) + LNW_US(100); lnw_now(call->sched) < end;)
        continue; /* Stands for parsing or compressing. */
    tally.uploads++;
    return LNW_DONE;
}

static lnw_next handle_query(const lnw_call *call, void *arg)
{
    (void)call;
    const struct connection *connection = arg;
    (void)send(connection->fd, &(char){PACKET_REPLY}, 1, MSG_NOSIGNAL);
    return LNW_DONE;
}

/* Nothing of this connection runs after it. Only now may the descriptor be reused. */
static void free_connection(void *arg)
{
    struct connection *connection = arg;
    close(connection->fd);
    free(connection);
    tally.released++;
}

static void count_release(const lnw_end *end, void *arg)
{
    (void)end;
    (void)arg;
    tally.released++;
}

static void count_accepted(lnw_status status)
{
    MUST(status);
    tally.accepted++;
}

static const lnw_task heartbeat = {
    .name = "heartbeat", .run = send_heartbeat, .release = count_release};
static const lnw_task idle = {.name = "idle", .run = time_out, .release = count_release};
static const lnw_task request = {
    .name = "request", .run = handle_request, .release = count_release};
static const lnw_task upload = {.name = "upload", .run = handle_upload, .release = count_release};
static const lnw_task query = {.name = "query", .run = handle_query, .release = count_release};

static const lnw_task *handler_of(char packet)
{
    switch (packet) {
    case PACKET_REQUEST:
        return &request;
    case PACKET_UPLOAD:
        return &upload;
    case PACKET_QUERY:
        return &query;
    default:
        return NULL;
    }
}

/* Out of files, memory or timers, this exits. A public server would turn the one client away. */
static void open_connection(struct server *server)
{
    int fd = MUST_SYS(accept4(server->listener, NULL, NULL, SOCK_NONBLOCK));
    lnw_key key = server->next_key++;
    struct connection *connection = MUST_GET(malloc(sizeof *connection));
    *connection = (struct connection){.fd = fd, .key = key};

    /* lnw_spread() keeps connections that open together from beating together. */
    count_accepted(lnw_every(server->sched, key, &heartbeat, connection, lnw_spread(key, HEARTBEAT),
                             HEARTBEAT, &connection->heartbeat));
    count_accepted(
        lnw_after(server->sched, key, &idle, connection, IDLE_TIMEOUT, &connection->idle));

    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
    MUST_SYS(epoll_ctl(server->epoll, EPOLL_CTL_ADD, fd, &event));
    tally.open++;
}

static void close_connection(const struct server *server, struct connection *connection)
{
    MUST_SYS(epoll_ctl(server->epoll, EPOLL_CTL_DEL, connection->fd, NULL));
    tally.open--;

    lnw_cancel(server->sched, connection->heartbeat);
    lnw_cancel(server->sched, connection->idle);
    count_accepted(lnw_close_key(server->sched, connection->key, free_connection, connection));
}

static void read_connection(const struct server *server, struct connection *connection)
{
    char packets[64];
    ssize_t count = read(connection->fd, packets, sizeof packets);
    if (count < 0 && errno == EAGAIN)
        return;
    if (count <= 0) {
        close_connection(server, connection);
        return;
    }
    lnw_reset(server->sched, connection->idle, IDLE_TIMEOUT); /* Harmless if it has just fired. */
    for (ssize_t i = 0; i < count; i++) {
        const lnw_task *handler = handler_of(packets[i]);
        if (handler)
            count_accepted(lnw_submit(server->sched, connection->key, handler, connection));
    }
}

static void serve(struct server *server)
{
    struct epoll_event listening = {.events = EPOLLIN, .data.ptr = NULL};
    MUST_SYS(epoll_ctl(server->epoll, EPOLL_CTL_ADD, server->listener, &listening));

    while (clients_running() || tally.open > 0) {
        struct epoll_event events[256];
        int count = epoll_wait(server->epoll, events, 256, 100);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                read_connection(server, events[i].data.ptr);
            else
                open_connection(server);
        }
    }
}

int main(void)
{
    struct server server = {.listener = loopback_listen()};
    clients_start(loopback_port(server.listener), IDLE_TIMEOUT);

    server.epoll = MUST_SYS(epoll_create1(0));
    MUST(lnw_create(NULL, &server.sched));
    tally_show_each_second(server.sched, server.next_key++);
    serve(&server);
    MUST(lnw_shutdown(server.sched, LNW_SEC(10)));
    MUST(lnw_destroy(server.sched)); /* Returns after the last release. */
    close(server.epoll);
    close(server.listener);

    bool ledger_balances = tally_report();
    bool clients_are_served = clients_report(tally.timed_out);
    return ledger_balances && clients_are_served ? EXIT_SUCCESS : EXIT_FAILURE;
}
