/* A program run by a test. It is killed if the test dies first. */
#ifndef TESTS_EXAMPLES_CHILD_H
#define TESTS_EXAMPLES_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    int log;              /* its stdout and stderr */
    char output[1 << 16]; /* as last read from the log */
};

#define CHILD_START(child, ...) child_start(child, (const char *[]){__VA_ARGS__, NULL})
void child_start(struct child *child, const char *const *argv);

/* Whether it has printed the text so far. */
bool child_said(struct child *child, const char *text);
/* The number printed just before the text, which must be there. */
long child_count(struct child *child, const char *text);

/* Waits for it to exit, shows its output, and fails the test on any other exit code. */
void child_expect_exit(struct child *child, int code);
/* Sends SIGTERM, and expects exit code 0. */
void child_terminate(struct child *child);
/* Sends SIGKILL, and expects that to be what ended it. */
void child_kill(struct child *child);

#endif
