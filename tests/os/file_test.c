/* Reading a file line by line. */
#include "os/file.h"

#include <stdio.h>
#include <string.h>

#include "support/testing.h"

static void expect_next_length(char *line, void *expected)
{
    assert_int_equal(strlen(line), *(size_t *)expected);
    ++*(size_t *)expected;
}

static void lines_come_whole_and_overlong_ones_are_left_out(void **state)
{
    (void)state;
    FILE *file = tmpfile();
    assert_non_null(file);
    for (int length = 0; length < FILE_LINE_SIZE - 1; length++) {
        fprintf(file, "%*s\n", length, "");
        if (length % 100 == 0)
            fprintf(file, "%*s\n", FILE_LINE_SIZE - 1 + 3 * length, "");
    }
    fflush(file);
    size_t lines = 0;
    file_each_line(expect_next_length, &lines, "/proc/self/fd/%d", fileno(file));
    fclose(file);
    assert_int_equal(lines, FILE_LINE_SIZE - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_come_whole_and_overlong_ones_are_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
