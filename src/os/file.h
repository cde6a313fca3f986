/* Reading the kernel's small text files without allocating. */
#ifndef OS_FILE_H
#define OS_FILE_H

#include <stdbool.h>
#include <stddef.h>

/* Reads the start of the file that the printf format `path` names into `text`, as a string. False
 * if it is missing or empty. */
__attribute__((format(printf, 3, 4))) bool file_read(char *text, size_t size, const char *path,
                                                     ...);

#endif
