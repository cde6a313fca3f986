/* Reading the kernel's text files without allocating. */
#ifndef OS_FILE_H
#define OS_FILE_H

#include <stdbool.h>
#include <stddef.h>

/* Reads the start of the file that the printf format `path` names into `text`, as a string. False
 * if it is missing or empty. */
__attribute__((format(printf, 3, 4))) bool file_read(char *text, size_t size, const char *path,
                                                     ...);

enum { FILE_LINE_SIZE = 2048 };

/* May write to the line, which has lost its newline. */
typedef void line_visitor(char *line, void *context);

/* Visits each line of a file, except those that do not fit in FILE_LINE_SIZE. */
__attribute__((format(printf, 3, 4))) void file_each_line(line_visitor *visit, void *context,
                                                          const char *path, ...);

#endif
