/* Reports a failed check of require.h. */
#include "require.h"

#include <stdio.h>
#include <stdlib.h>

void (*require_explain)(void);

void require_failed(const char *file, int line, const char *what)
{
    if (require_explain)
        require_explain();
    (void)fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
    abort();
}

lnw_status require_answer(const char *file, int line, const char *call, int status, answers allowed)
{
    if (status <= LNW_RUNNING && status >= LNW_EIO && (allowed & ANSWER(status)))
        return status;
    char what[512];
    (void)snprintf(what, sizeof what, "%s answered %d (%s)", call, status, lnw_strerror(status));
    require_failed(file, line, what);
}
