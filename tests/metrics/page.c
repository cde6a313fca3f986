/* Writing a page, and finding a series on it. */
#include "page.h"

#include <stdlib.h>
#include <string.h>

#include "support/testing.h"

char *page_of(lnw_sched *sched)
{
    static char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    assert_int_equal(lnw_metrics_write(sched, stream), LNW_OK);
    assert_int_equal(fclose(stream), 0);
    return text;
}

double page_value(lnw_sched *sched, const char *series)
{
    char start[256];
    int length = snprintf(start, sizeof start, "\nlanewheel_%s ", series);
    char *text = page_of(sched);
    const char *line = strstr(text, start);
    double value = line ? strtod(line + length, NULL) : -1;
    assert_true(!line || !strstr(line + 1, start));
    free(text);
    return value;
}
