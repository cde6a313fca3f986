/* One open, read and close of a small file. */
#include "os/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

bool file_read(char *text, size_t size, const char *path, ...)
{
    char name[PATH_MAX];
    va_list arguments;
    va_start(arguments, path);
    int name_length = vsnprintf(name, sizeof name, path, arguments);
    va_end(arguments);
    int file = name_length < PATH_MAX ? open(name, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    ssize_t length = read(file, text, size - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}
