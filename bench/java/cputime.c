/* The process's CPU time for Harness.java. The JVM's own reading moves in steps of 10 ms. */
#include <stdint.h>
#include <time.h>

int64_t Java_Harness_processCpu(void *environment, void *class) {
    (void)environment;
    (void)class;
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}
