/* One open, read and close of a small file. */
#include "os/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "os/cancel.h"

static ssize_t read_start(const char *name, char *text, size_t size)
{
    int file = open(name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -1;
    ssize_t length = read(file, text, size);
    close(file);
    return length;
}

bool file_read(char *text, size_t size, const char *path, ...)
{
    char name[PATH_MAX];
    va_list arguments;
    va_start(arguments, path);
    int name_length = vsnprintf(name, sizeof name, path, arguments);
    va_end(arguments);
    ssize_t length = -1;
    if (name_length < PATH_MAX)
        UNCANCELLABLE(length = read_start(name, text, size - 1));
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}
