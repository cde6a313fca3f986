/* What the kernel says about this process. */
#ifndef TESTS_SUPPORT_PROCESS_H
#define TESTS_SUPPORT_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* A joined thread can be counted a moment longer, so wait for a count that should fall. */
size_t process_threads(void);
/* Resident bytes. */
size_t process_rss(void);
/* Whether a thread, named by gettid(), sleeps in the kernel. */
bool process_thread_sleeps(pid_t thread);

/* The threads whose names start with a prefix. */
struct census {
    size_t threads;
    size_t asleep;
    size_t sleeps; /* how often they have gone to sleep so far */
};

struct census process_census(const char *prefix);

#endif
