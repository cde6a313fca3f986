/* Reads files through a caller's buffer. */
#include "os/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "os/cancel.h"
#include "os/check.h"

__attribute__((format(printf, 1, 0))) static int open_path(const char *path, va_list arguments)
{
    ASSERT_MAY_BLOCK();
    char name[PATH_MAX];
    int file = -1;
    if (vsnprintf(name, sizeof name, path, arguments) < PATH_MAX)
        UNCANCELLABLE(file = open(name, O_RDONLY | O_CLOEXEC));
    return file;
}

/* Ends what it read with a 0. False at the end of the file. */
static bool read_text(int file, char *text, size_t size)
{
    ssize_t length;
    UNCANCELLABLE(length = read(file, text, size - 1));
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool file_read(char *text, size_t size, const char *path, ...)
{
    va_list arguments;
    va_start(arguments, path);
    int file = open_path(path, arguments);
    va_end(arguments);
    if (file < 0)
        return false;
    bool has_text = read_text(file, text, size);
    UNCANCELLABLE(close(file));
    return has_text;
}

static void visit_lines(int file, line_visitor *visit, void *context)
{
    char text[FILE_LINE_SIZE];
    bool is_too_long = false;
    for (size_t kept = 0; read_text(file, text + kept, sizeof text - kept);) {
        char *line = text;
        for (char *end; (end = strchr(line, '\n')); line = end + 1) {
            *end = '\0';
            if (!is_too_long)
                visit(line, context);
            is_too_long = false;
        }
        is_too_long = is_too_long || strlen(line) == sizeof text - 1;
        kept = is_too_long ? 0 : strlen(line);
        memmove(text, line, kept);
    }
}

void file_each_line(line_visitor *visit, void *context, const char *path, ...)
{
    va_list arguments;
    va_start(arguments, path);
    int file = open_path(path, arguments);
    va_end(arguments);
    if (file < 0)
        return;
    visit_lines(file, visit, context);
    UNCANCELLABLE(close(file));
}
