/* Errands: calls made on another thread, so that a test can go on while they wait. */
#ifndef TESTS_SUPPORT_ERRAND_H
#define TESTS_SUPPORT_ERRAND_H

#include <lanewheel/base.h>

struct errand;

/* `call` must not assert. */
struct errand *errand_start(lnw_status (*call)(size_t argument), size_t argument);
/* Also waits until the call sleeps, and fails the test if it returns instead. */
struct errand *errand_start_blocked(lnw_status (*call)(size_t argument), size_t argument);
bool errand_returned(const struct errand *errand);
/* Waits for the call's answer. */
lnw_status errand_finish(struct errand *errand);

/* Starts the calls 0 to count - 1 together. */
void errands_start(lnw_status (*call)(size_t index), size_t count);
/* Waits for all that are not finished, and forgets every errand. Returns the first refusal. */
lnw_status errands_finish(void);

#endif
