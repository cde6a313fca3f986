/* Telling a forked child from its parent without a system call. */
#ifndef OS_FORK_H
#define OS_FORK_H

/* Goes up in each forked child, while it has one thread. An object made under another value is
 * inherited. */
extern __attribute__((visibility("hidden"))) unsigned fork_generation;

#endif
