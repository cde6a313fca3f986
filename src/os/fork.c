/* Counts forks, from the moment that the library is loaded. */
#include "os/fork.h"

#include <pthread.h>

unsigned fork_generation;

static void count_fork(void)
{
    fork_generation++;
}

__attribute__((constructor(FORK_HANDLER_PRIORITY))) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}
