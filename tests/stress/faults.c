/* The wrappers behind faults.h. Their atomics are relaxed, so as to order nothing for the library.
 */
#include "faults.h"

#include <errno.h>

#include "relaxed.h"
#include "require.h"
#include "support/wait.h"

void *__real_memory_alloc(size_t size);
void *__wrap_memory_alloc(size_t size);
void __real_memory_free(void *block, size_t size);
void __wrap_memory_free(void *block, size_t size);
__typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;

static struct {
    atomic_bool armed, lasting;
    atomic_long spared;
} plans[THREADS + 1];

static atomic_long struck;
static atomic_size_t outstanding;

void fault_inject(struct fault fault)
{
    struck = 0;
    plans[fault.resource].spared = fault.spared;
    plans[fault.resource].lasting = fault.lasting;
    plans[fault.resource].armed = true;
}

void faults_lift(void)
{
    plans[MEMORY].armed = false;
    plans[THREADS].armed = false;
}

long faults_struck(void)
{
    return LOAD(struck);
}

size_t bytes_outstanding(void)
{
    return LOAD(outstanding);
}

static bool strikes(enum resource resource)
{
    if (!LOAD(plans[resource].armed))
        return false;
    long spared = ADD(plans[resource].spared, -1);
    bool fails = spared == 0 || (spared < 0 && LOAD(plans[resource].lasting));
    ADD(struck, fails);
    return fails;
}

void *__wrap_memory_alloc(size_t size)
{
    void *block = strikes(MEMORY) ? NULL : __real_memory_alloc(size);
    ADD(outstanding, block ? size : 0);
    return block;
}

void __wrap_memory_free(void *block, size_t size)
{
    ADD(outstanding, block ? -size : 0);
    __real_memory_free(block, size);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*main)(void *), void *arg)
{
    if (!strikes(THREADS))
        return __real_pthread_create(thread, attributes, main, arg);
    sleep_for(LNW_MS(1)); /* time for other threads to count on this one */
    return EAGAIN;
}

pthread_t spawn(void *(*main)(void *), void *arg)
{
    pthread_t thread;
    REQUIRE(__real_pthread_create(&thread, NULL, main, arg) == 0);
    return thread;
}
