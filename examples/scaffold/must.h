/* The examples' answer to an error that they cannot go on from: say where, and exit. */
#ifndef EXAMPLES_MUST_H
#define EXAMPLES_MUST_H

#include <lanewheel/base.h>

/* Exits without running atexit handlers, since other threads may still be at work. */
_Noreturn void die(const char *what, const char *why);

/* For a lanewheel call. */
#define MUST(call) must_succeed(call, #call)
void must_succeed(lnw_status status, const char *call);

/* For a call that answers a negative number and sets errno. Gives the call's value. */
#define MUST_SYS(call) must_not_be_negative(call, #call)
int must_not_be_negative(int result, const char *call);

/* For a call that answers NULL. Gives the call's value. */
#define MUST_GET(call) must_not_be_null(call, #call)
__attribute__((returns_nonnull)) void *must_not_be_null(void *result, const char *call);

/* Parses a command-line argument. */
int must_be_number(const char *text, int least, int most);

#endif
