/* A test's own Redis server, on a free port of 127.0.0.1. It saves nothing. */
#ifndef TESTS_EXAMPLES_SERVER_H
#define TESTS_EXAMPLES_SERVER_H

#include "child.h"
#include "scaffold/redis.h"

struct server {
    struct child process;
    int reservation; /* keeps the port from others while the server is down */
    char port[8];
    redisContext *redis; /* the test's connection; NULL while the server is down */
};

/* CMocka fixtures. The state is a running server. */
int server_setup(void **state);
int server_teardown(void **state);

void server_kill(struct server *server);
void server_start(struct server *server);

/* Runs a command that must succeed. The caller frees the reply. */
redisReply *server_ask(struct server *server, const char *format, ...);
/* The same, giving an integer reply, or the first element of an array. */
#define SERVER_COUNT(...) server_take_count(server_ask(__VA_ARGS__))
long long server_take_count(redisReply *reply);

/* The numbers in a list, which must count up by one; a number may repeat in place. */
struct run {
    long first, last, repeats;
};

struct run server_read_run(struct server *server, const char *prefix, int index);

#endif
