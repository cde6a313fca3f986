/* Checks that work on any thread and inside callbacks, where CMocka's cannot: they abort. */
#ifndef TESTS_STRESS_REQUIRE_H
#define TESTS_STRESS_REQUIRE_H

#include <lanewheel/base.h>

#define REQUIRE(condition) ((condition) ? (void)0 : require_failed(__FILE__, __LINE__, #condition))

/* A set of statuses. Sets are joined with `|`. */
typedef unsigned answers;
#define ANSWER(status) (1U << (LNW_RUNNING - (status)))

/* Evaluates to the status, which must be in the set. */
#define REQUIRE_ANSWER(call, allowed) require_answer(__FILE__, __LINE__, #call, (call), (allowed))
#define REQUIRE_STATUS(call, status) REQUIRE_ANSWER(call, ANSWER(status))
#define REQUIRE_OK(call) REQUIRE_STATUS(call, LNW_OK)

static inline answers answer_if(bool possible, lnw_status status)
{
    return possible ? ANSWER(status) : 0;
}

_Noreturn void require_failed(const char *file, int line, const char *what);
lnw_status require_answer(const char *file, int line, const char *call, int status,
                          answers allowed);

/* Optional. Prints what led up to a failure. */
extern void (*require_explain)(void);

#endif
