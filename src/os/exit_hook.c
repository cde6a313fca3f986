/* The key's value is the thread's list of hooks. */
#include "os/exit_hook.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

#include "os/check.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static _Atomic(bool) has_key;

/* A hook that is set from here on makes a new list, which libc also runs. */
static void run_hooks(void *first)
{
    for (struct exit_hook *place = first; place;) {
        struct exit_hook hook = *place;
        *place = (struct exit_hook){NULL, NULL};
        hook.run();
        place = hook.next;
    }
}

static void make_key(void)
{
    has_key = pthread_key_create(&key, run_hooks) == 0;
}

/* Otherwise a thread that exits after dlclose() would jump into unmapped code. */
__attribute__((destructor(UNLOAD_PRIORITY))) static void delete_key(void)
{
    if (atomic_exchange(&has_key, false))
        pthread_key_delete(key);
}

bool exit_hook_set(struct exit_hook *hook, void (*run)(void))
{
    ASSERT_MAY_BLOCK(); /* libc may allocate for the key's value */
    if (hook->run)
        return true;
    pthread_once(&once, make_key);
    if (!has_key)
        return false;
    struct exit_hook *first = pthread_getspecific(key);
    if (pthread_setspecific(key, hook) != 0)
        return false;
    *hook = (struct exit_hook){first, run};
    return true;
}
