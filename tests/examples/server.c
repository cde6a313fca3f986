/* Redis servers for tests. */
#include "server.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/testing.h"
#include "support/wait.h"

/* A socket that is bound with SO_REUSEADDR and does not listen lets Redis bind the same port, yet
 * the kernel does not offer that port to anyone who asks for a free one. */
static void reserve_port(struct server *server)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_return_code(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
    assert_return_code(bind(fd, (struct sockaddr *)&address, length), 0);
    assert_return_code(getsockname(fd, (struct sockaddr *)&address, &length), 0);
    snprintf(server->port, sizeof server->port, "%d", ntohs(address.sin_port));
    server->reservation = fd;
}

void server_start(struct server *server)
{
    CHILD_START(&server->process, REDIS_SERVER, "--bind", "127.0.0.1", "--port", server->port,
                "--save", "", "--dbfilename", "never-written.rdb");
    WAIT_UNTIL(child_said(&server->process, "Ready to accept connections"));
    server->redis = redis_connect((int)strtol(server->port, NULL, 10));
    assert_non_null(server->redis);
}

void server_kill(struct server *server)
{
    redisFree(server->redis);
    server->redis = NULL;
    child_kill(&server->process);
}

int server_setup(void **state)
{
    static struct server server;
    reserve_port(&server);
    server_start(&server);
    *state = &server;
    return 0;
}

int server_teardown(void **state)
{
    struct server *server = *state;
    if (server->redis)
        server_kill(server);
    return close(server->reservation);
}

redisReply *server_ask(struct server *server, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = redisvCommand(server->redis, format, arguments);
    va_end(arguments);
    if (!reply || reply->type == REDIS_REPLY_ERROR)
        fail_msg("%s: %s", format, reply ? reply->str : server->redis->errstr);
    return reply;
}

long long server_take_count(redisReply *reply)
{
    long long count = reply->elements ? reply->element[0]->integer : reply->integer;
    freeReplyObject(reply);
    return count;
}

struct run server_read_run(struct server *server, const char *prefix, int index)
{
    redisReply *list = server_ask(server, "LRANGE %s:%d 0 -1", prefix, index);
    struct run run = {0};
    for (size_t i = 0; i < list->elements; i++) {
        long number = strtol(list->element[i]->str, NULL, 10);
        if (i == 0)
            run.first = number;
        else
            assert_in_range(number, run.last, run.last + 1);
        run.repeats += number == run.last;
        run.last = number;
    }
    freeReplyObject(list);
    return run;
}
