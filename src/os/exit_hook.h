/* Functions that a thread runs as it exits, on one pthread key that goes when the library does. */
#ifndef OS_EXIT_HOOK_H
#define OS_EXIT_HOOK_H

#include <stdbool.h>

/* Of the destructors that prepare for dlclose(): the last that a program may use, so that a
 * plug-in's own destructors can still use the library. */
#define UNLOAD_PRIORITY 101

/* Lives in thread-local storage. All zero is "not set". */
struct exit_hook {
    struct exit_hook *next;
    void (*run)(void);
};

/* Has the calling thread call `run` once as it exits, unless the library is unloaded first. Does
 * nothing if `hook` is set already. False when memory or pthread keys run out. */
bool exit_hook_set(struct exit_hook *hook, void (*run)(void));

#endif
