/* The guide's recipes together, in one server under load.
 *
 * Several I/O threads accept and read. A connection's key is its descriptor, which the next one
 * reuses. It has a heartbeat and an idle timeout that own their arguments, and requests that only
 * an interrupt ends. A thread that is refused room stops reading until the room hook says so.
 *
 * What a key's callbacks share has no lock, so the sanitizers check order and lifetime too. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <lanewheel/lanewheel.h>

#include "support/rng.h"
#include "support/testing.h"
#include "support/wait.h"

enum { IO_THREADS = 3, CLIENTS = 6, VISITS_EACH = 20, MOST_REQUESTS = 48, MOST_FILES = 1024 };

#define HEARTBEAT_PERIOD LNW_MS(2)
#define REQUEST_TIMEOUT LNW_MS(3)
#define SHORT_IDLE LNW_MS(10)
#define LONG_IDLE (2 * HANG)

/* A packet is one byte. The reply to a request is its number in the connection, from 0. */
enum {
    QUICK = 'q',
    BLOCKING = 'b',   /* its first attempt blocks until it is interrupted */
    PENDING = 'p',    /* its first attempt is completed by its interrupt */
    GOING_IDLE = 'i', /* no request: it asks for the short idle timeout */
    HEARTBEAT = 0xff
};

/* CMocka's assertions are for the test's own thread. */
#define EXPECT(condition) expect(condition, #condition, __LINE__)

static void expect(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: expected %s\n", __FILE__, line, condition);
    abort();
}

struct connection {
    int fd;
    /* Its I/O thread. */
    lnw_timer heartbeat, idle;
    unsigned submitted;
    lnw_status refusal; /* LNW_OK unless it waits for room */
    /* Its key's callbacks. */
    unsigned ended;
    bool is_cut_short; /* a request has been cancelled or handed back */
};

struct request {
    struct connection *connection;
    unsigned number;
    int wakeup; /* BLOCKING: an eventfd */
    lnw_ticket ticket;
    atomic_uint arrivals; /* PENDING: the second of its run and its interrupt completes it */
};

struct io_thread {
    pthread_t thread;
    int epoll, wakeup;
    atomic_bool has_room;
    struct connection *connections[MOST_FILES];
};

static struct server {
    lnw_sched *sched;
    int listener;
    struct sockaddr_un address;
    socklen_t address_length;
    struct io_thread threads[IO_THREADS];
    atomic_bool is_stopping, is_quitting;
    atomic_bool key_has_room[MOST_FILES];
    const struct connection *key_owner[MOST_FILES]; /* that key's callbacks */
    atomic_uint opened, freed, reused, accepted, released, interrupts, full, key_full;
    atomic_bool was_used[MOST_FILES];
} server;

/* The scheduler's callbacks. */

/* A descriptor's next connection has no callback before the last one is freed. */
static void expect_turn(const struct connection *connection)
{
    const struct connection **owner = &server.key_owner[connection->fd];
    EXPECT(!*owner || *owner == connection);
    *owner = connection;
}

static void say(const struct connection *connection, unsigned char packet)
{
    expect_turn(connection);
    send(connection->fd, &packet, 1, MSG_NOSIGNAL);
}

static lnw_next beat(const lnw_call *call, void *arg)
{
    EXPECT(lnw_now(call->sched) >= call->due);
    say(*(struct connection **)arg, HEARTBEAT);
    return LNW_DONE;
}

static lnw_next hang_up(const lnw_call *call, void *arg)
{
    (void)call;
    const struct connection *connection = *(struct connection **)arg;
    expect_turn(connection);
    shutdown(connection->fd, SHUT_RDWR);
    return LNW_STOP;
}

static void end_timer(const lnw_end *end, void *arg)
{
    (void)end;
    expect_turn(*(struct connection **)arg);
    free(arg);
    server.released++;
}

static lnw_next reply(const lnw_call *call, void *arg)
{
    (void)call;
    const struct request *request = arg;
    EXPECT(request->number == request->connection->ended);
    EXPECT(!request->connection->is_cut_short);
    say(request->connection, (unsigned char)request->number);
    return LNW_DONE;
}

static lnw_next block_then_reply(const lnw_call *call, void *arg)
{
    const struct request *request = arg;
    if (call->attempt > 1)
        return reply(call, arg);
    struct pollfd wakeup = {.fd = request->wakeup, .events = POLLIN};
    EXPECT(poll(&wakeup, 1, HANG / LNW_MS(1)) == 1);
    return LNW_FAILED;
}

static void wake_blocked(void *arg)
{
    const struct request *request = arg;
    server.interrupts++;
    EXPECT(eventfd_write(request->wakeup, 1) == 0);
}

static void arrive(struct request *request)
{
    if (++request->arrivals == 2)
        EXPECT(lnw_complete(server.sched, request->ticket, LNW_FAILED) == LNW_OK);
}

static lnw_next defer_then_reply(const lnw_call *call, void *arg)
{
    struct request *request = arg;
    if (call->attempt > 1)
        return reply(call, arg);
    request->ticket = lnw_defer(call);
    arrive(request);
    return LNW_PENDING;
}

static void fail_pending(void *request)
{
    server.interrupts++;
    arrive(request);
}

static void free_request(struct request *request)
{
    if (request->wakeup >= 0)
        close(request->wakeup);
    free(request);
}

static void end_request(const lnw_end *end, void *arg)
{
    struct request *request = arg;
    expect_turn(request->connection);
    EXPECT(request->number == request->connection->ended++);
    EXPECT(end->why == LNW_END_DONE || end->why == LNW_END_CANCELLED ||
           (end->why == LNW_END_SHUTDOWN && server.is_stopping));
    request->connection->is_cut_short |= end->why != LNW_END_DONE;
    free_request(request);
    server.released++;
}

/* It goes on after the close, when another thread may already have the descriptor. */
static void free_connection(void *arg)
{
    struct connection *connection = arg;
    expect_turn(connection);
    EXPECT(connection->ended == connection->submitted);
    close(connection->fd);
    sched_yield();
    server.key_owner[connection->fd] = NULL;
    free(connection);
    server.freed++;
}

static void wake_io_threads(void)
{
    for (size_t i = 0; i < IO_THREADS; i++)
        EXPECT(eventfd_write(server.threads[i].wakeup, 1) == 0);
}

static void note_room(const lnw_key *key, void *user)
{
    (void)user;
    if (key)
        server.key_has_room[*key] = true;
    for (size_t i = 0; !key && i < IO_THREADS; i++)
        server.threads[i].has_room = true;
    wake_io_threads();
}

static const lnw_task heartbeat = {.run = beat, .release = end_timer};
static const lnw_task idle = {.run = hang_up, .release = end_timer};
static const lnw_task quick = {.run = reply, .release = end_request};
static const lnw_task blocking = {.run = block_then_reply,
                                  .release = end_request,
                                  .retry = {.attempts = 2},
                                  .timeout = REQUEST_TIMEOUT,
                                  .interrupt = wake_blocked};
static const lnw_task pending = {.run = defer_then_reply,
                                 .release = end_request,
                                 .retry = {.attempts = 2, .base = LNW_MS(1)},
                                 .timeout = REQUEST_TIMEOUT,
                                 .interrupt = fail_pending,
                                 .limit = {.running = 2}};

/* The I/O threads. */

static void watch(const struct io_thread *io, int operation, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    EXPECT(epoll_ctl(io->epoll, operation, fd, &event) == 0);
}

static void close_connection(struct io_thread *io, struct connection *connection)
{
    if (connection->refusal == LNW_OK)
        watch(io, EPOLL_CTL_DEL, connection->fd);
    io->connections[connection->fd] = NULL;
    lnw_cancel(server.sched, connection->heartbeat);
    lnw_cancel(server.sched, connection->idle);
    EXPECT(lnw_close_key(server.sched, connection->fd, free_connection, connection) == LNW_OK);
}

static bool arm(struct connection *connection, const lnw_task *task, lnw_ns period, lnw_timer *out)
{
    struct connection **arg = malloc(sizeof(struct connection *));
    EXPECT(arg);
    *arg = connection;
    lnw_status status = lnw_every(server.sched, connection->fd, task, arg, period, period, out);
    EXPECT(status == LNW_OK || (status == LNW_ESTOPPED && server.is_stopping));
    server.accepted += status == LNW_OK;
    if (status != LNW_OK)
        free(arg);
    return status == LNW_OK;
}

static void open_connection(struct io_thread *io)
{
    int fd = accept(server.listener, NULL, NULL);
    if (fd < 0)
        return; /* Another thread was first. */
    struct connection *connection = calloc(1, sizeof *connection);
    EXPECT(connection && fd < MOST_FILES);
    connection->fd = fd;
    io->connections[fd] = connection;
    server.opened++;
    server.reused += atomic_exchange(&server.was_used[fd], true);
    watch(io, EPOLL_CTL_ADD, fd);
    if (arm(connection, &heartbeat, HEARTBEAT_PERIOD, &connection->heartbeat) &&
        arm(connection, &idle, LONG_IDLE, &connection->idle))
        return;
    close_connection(io, connection);
    /* A close is never refused, so an endless stream of them would use up the grace. */
    watch(io, EPOLL_CTL_DEL, server.listener);
}

static lnw_status take_packet(struct connection *connection, char packet)
{
    lnw_reset(server.sched, connection->idle, packet == GOING_IDLE ? SHORT_IDLE : LONG_IDLE);
    if (packet == GOING_IDLE)
        return LNW_OK;
    struct request *request = malloc(sizeof *request);
    EXPECT(request);
    *request = (struct request){.connection = connection,
                                .number = connection->submitted,
                                .wakeup = packet == BLOCKING ? eventfd(0, 0) : -1};
    const lnw_task *slow = packet == BLOCKING ? &blocking : &pending;
    lnw_status status =
        lnw_try_submit(server.sched, connection->fd, packet == QUICK ? &quick : slow, request);
    connection->submitted += status == LNW_OK;
    server.accepted += status == LNW_OK;
    if (status != LNW_OK)
        free_request(request);
    return status;
}

/* A packet that is refused for room stays in the socket. */
static void read_connection(struct io_thread *io, struct connection *connection)
{
    char packets[MOST_REQUESTS];
    ssize_t count = recv(connection->fd, packets, sizeof packets, MSG_PEEK);
    lnw_status status = LNW_OK;
    for (ssize_t i = 0; i < count && (status = take_packet(connection, packets[i])) == LNW_OK; i++)
        EXPECT(read(connection->fd, &packets[i], 1) == 1);

    if (status == LNW_EFULL || status == LNW_EKEYFULL) {
        ++*(status == LNW_EFULL ? &server.full : &server.key_full);
        connection->refusal = status;
        watch(io, EPOLL_CTL_DEL, connection->fd);
    } else if (count <= 0 || status != LNW_OK) {
        EXPECT(status == LNW_OK || (status == LNW_ESTOPPED && server.is_stopping));
        close_connection(io, connection);
    }
}

/* Each waits for the very call that answers its refusal, so a lost call is a hang. */
static void resume_reading(struct io_thread *io)
{
    eventfd_t count;
    EXPECT(eventfd_read(io->wakeup, &count) == 0);
    bool has_room = atomic_exchange(&io->has_room, false);
    for (int fd = 0; fd < MOST_FILES; fd++) {
        struct connection *connection = io->connections[fd];
        if (!connection || connection->refusal == LNW_OK)
            continue;
        if (connection->refusal == LNW_EFULL ? has_room
                                             : atomic_exchange(&server.key_has_room[fd], false)) {
            connection->refusal = LNW_OK;
            watch(io, EPOLL_CTL_ADD, fd);
        }
    }
}

static void *serve(void *arg)
{
    struct io_thread *io = arg;
    while (!server.is_quitting) {
        struct epoll_event event;
        if (epoll_wait(io->epoll, &event, 1, -1) != 1)
            continue;
        if (event.data.fd == server.listener)
            open_connection(io);
        else if (event.data.fd == io->wakeup)
            resume_reading(io);
        else
            read_connection(io, io->connections[event.data.fd]);
    }
    for (int fd = 0; fd < MOST_FILES; fd++)
        if (io->connections[fd])
            close_connection(io, io->connections[fd]);
    return NULL;
}

/* The clients. */

struct client {
    pthread_t thread;
    struct rng rng;
    unsigned visits;
};

/* The next packet, or -1 at the end of the stream. */
static int hear(int fd)
{
    unsigned char packet;
    return read(fd, &packet, 1) == 1 ? packet : -1;
}

static void go_idle(int fd)
{
    int first = hear(fd);
    lnw_ns start = monotonic_now();
    send(fd, &(char){GOING_IDLE}, 1, MSG_NOSIGNAL);
    while (hear(fd) == HEARTBEAT)
        EXPECT(monotonic_now() - start < HANG);
    EXPECT((first == HEARTBEAT && monotonic_now() - start >= SHORT_IDLE) || server.is_stopping);
}

/* Half of the clients leave before they have all their replies. */
static void make_requests(int fd, struct rng *rng)
{
    char packets[MOST_REQUESTS];
    int count = 1 + (int)rng_below(rng, MOST_REQUESTS);
    memset(packets, QUICK, sizeof packets);
    packets[rng_below(rng, count)] = BLOCKING;
    packets[rng_below(rng, count)] = PENDING;
    send(fd, packets, count, MSG_NOSIGNAL);

    int awaited = rng_below(rng, 2) ? count : (int)rng_below(rng, count);
    lnw_ns start = monotonic_now();
    for (int replies = 0; replies < awaited;) {
        int packet = hear(fd);
        if (packet < 0 && server.is_stopping)
            return;
        EXPECT(packet == HEARTBEAT || packet == replies++);
        EXPECT(monotonic_now() - start < HANG);
    }
}

static void *visit(void *arg)
{
    struct client *client = arg;
    for (unsigned i = 0; i < client->visits && !server.is_quitting; i++) {
        int fd = socket(AF_UNIX, SOCK_STREAM, 0);
        if (connect(fd, (struct sockaddr *)&server.address, server.address_length) != 0)
            EXPECT(server.is_quitting);
        else if (rng_below(&client->rng, 8) == 0)
            go_idle(fd);
        else
            make_requests(fd, &client->rng);
        close(fd);
    }
    return NULL;
}

/* The test's own thread. */

static void start_clients(struct client *clients, unsigned visits)
{
    struct rng seeds = rng_seeded();
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = (struct client){.rng = {rng_next(&seeds)}, .visits = visits};
        assert_int_equal(pthread_create(&clients[i].thread, NULL, visit, &clients[i]), 0);
    }
}

static void join_clients(const struct client *clients)
{
    for (size_t i = 0; i < CLIENTS; i++)
        pthread_join(clients[i].thread, NULL);
}

/* A socket that is bound to no name gets a free one from the kernel. */
static void start_server(lnw_config config)
{
    memset(&server, 0, sizeof server);
    config.hooks.room = note_room;
    assert_int_equal(lnw_create(&config, &server.sched), LNW_OK);
    server.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    server.address.sun_family = AF_UNIX;
    server.address_length = sizeof server.address;
    struct sockaddr *address = (struct sockaddr *)&server.address;
    assert_return_code(bind(server.listener, address, sizeof(sa_family_t)), 0);
    assert_return_code(getsockname(server.listener, address, &server.address_length), 0);
    assert_return_code(listen(server.listener, SOMAXCONN), 0);
    for (struct io_thread *io = server.threads; io < server.threads + IO_THREADS; io++) {
        io->epoll = epoll_create1(0);
        io->wakeup = eventfd(0, 0);
        watch(io, EPOLL_CTL_ADD, server.listener);
        watch(io, EPOLL_CTL_ADD, io->wakeup);
        assert_int_equal(pthread_create(&io->thread, NULL, serve, io), 0);
    }
}

/* The I/O threads go on through the shutdown, and close what is left after it. */
static lnw_status stop_server(lnw_ns grace)
{
    server.is_stopping = true;
    lnw_status status = lnw_shutdown(server.sched, grace);
    server.is_quitting = true;
    wake_io_threads();
    for (size_t i = 0; i < IO_THREADS; i++)
        pthread_join(server.threads[i].thread, NULL);
    assert_int_equal(lnw_destroy(server.sched), LNW_OK);
    close(server.listener);
    for (size_t i = 0; i < IO_THREADS; i++) {
        close(server.threads[i].epoll);
        close(server.threads[i].wakeup);
    }
    return status;
}

/* First a load that must end by itself, then one that the shutdown ends. */
static void serve_and_shut_down(lnw_config config, lnw_ns grace)
{
    struct client clients[CLIENTS];
    start_server(config);
    start_clients(clients, VISITS_EACH);
    join_clients(clients);
    WAIT_UNTIL(server.freed == CLIENTS * VISITS_EACH);
    assert_int_equal(server.released, server.accepted);
    assert_true(server.reused > 0 && server.interrupts > 0);
    assert_int_equal(server.full > 0, config.max_jobs > 0);
    assert_int_equal(server.key_full > 0, config.max_per_key > 0);

    start_clients(clients, 100 * VISITS_EACH);
    WAIT_UNTIL(server.opened > CLIENTS * (VISITS_EACH + 5));
    lnw_status status = stop_server(grace);
    join_clients(clients);
    assert_true(status == LNW_OK || (status == LNW_ETIMEDOUT && grace < HANG));
    assert_int_equal(server.freed, server.opened);
    assert_int_equal(server.released, server.accepted);
}

static void serve_with_each_grace(lnw_config config)
{
    serve_and_shut_down(config, HANG);
    serve_and_shut_down(config, REQUEST_TIMEOUT);
    serve_and_shut_down(config, 0);
}

static void with_the_defaults(void **state)
{
    (void)state;
    serve_with_each_grace((lnw_config){0});
}

static void with_little_room(void **state)
{
    (void)state;
    serve_with_each_grace((lnw_config){.workers = 4, .max_jobs = 24, .max_per_key = 12});
}

static void with_pinned_workers(void **state)
{
    (void)state;
    serve_with_each_grace((lnw_config){.workers = 3, .pinned = true, .max_jobs = 24});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_the_defaults),
        cmocka_unit_test(with_little_room),
        cmocka_unit_test(with_pinned_workers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
