/* Makes the library's allocations and thread creations fail, by way of the linker's --wrap. */
#ifndef TESTS_STRESS_FAULTS_H
#define TESTS_STRESS_FAULTS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

enum resource { MEMORY, THREADS };

struct fault {
    enum resource resource;
    long spared;  /* requests that succeed first */
    bool lasting; /* all later requests fail too */
};

void fault_inject(struct fault fault);
void faults_lift(void);

/* Requests refused since the latest fault_inject(). */
long faults_struck(void);

/* What the library has allocated and not freed. */
size_t bytes_outstanding(void);

/* Starts a thread of the test's own, which no fault touches. */
pthread_t spawn(void *(*main)(void *), void *arg);

#endif
