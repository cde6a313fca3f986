/* The wrappers behind scarcity.h. */
#include "scarcity.h"

#include <stdint.h>

void *__real_memory_alloc(size_t size);
void __real_memory_free(void *block, size_t size);

static size_t allowance = SIZE_MAX;
static size_t live_bytes;
static bool failed;

void *__wrap_memory_alloc(size_t size)
{
    if (allowance == 0) {
        failed = true;
        return NULL;
    }
    allowance--;
    live_bytes += size;
    return __real_memory_alloc(size);
}

void __wrap_memory_free(void *block, size_t size)
{
    live_bytes -= block ? size : 0;
    __real_memory_free(block, size);
}

void scarcity_begin(size_t allowed)
{
    allowance = allowed;
    failed = false;
}

bool scarcity_end(void)
{
    allowance = SIZE_MAX;
    return failed;
}

size_t scarcity_live_bytes(void)
{
    return live_bytes;
}
