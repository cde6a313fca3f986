/* Telling a forked child from its parent without a system call. */
#ifndef OS_FORK_H
#define OS_FORK_H

/* Of the constructors that register fork handlers: the earliest that a program may use. */
#define FORK_HANDLER_PRIORITY 101

/* Goes up in each forked child, while it has one thread. An object made under another value is
 * inherited. */
extern __attribute__((visibility("hidden"))) unsigned fork_generation;

#endif
