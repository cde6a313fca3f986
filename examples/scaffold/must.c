/* The examples' fatal errors. */
#include "must.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void die(const char *what, const char *why)
{
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s: %s: %s\n", program_invocation_short_name, what, why);
    _Exit(EXIT_FAILURE);
}

void must_succeed(lnw_status status, const char *call)
{
    if (status < 0)
        die(call, lnw_strerror(status));
}

int must_not_be_negative(int result, const char *call)
{
    char buffer[128];
    if (result < 0)
        die(call, strerror_r(errno, buffer, sizeof buffer));
    return result;
}

void *must_not_be_null(void *result, const char *call)
{
    if (!result)
        die(call, "failed");
    return result;
}

int must_be_number(const char *text, int least, int most)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (end != text && !*end && number >= least && number <= most)
        return (int)number;
    char why[64];
    (void)snprintf(why, sizeof why, "must be a number from %d to %d", least, most);
    die("argument", why);
}
