/* The checkers' interfaces. AddressSanitizer's are weak, so they are found at run time when only
 * the host was built with it. valgrind's are macros, which a build without its headers lacks. */
#include "pool/checker.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_CHECK_MEM_IS_ADDRESSABLE(memory, size) 0
#define VALGRIND_MAKE_MEM_NOACCESS(memory, size) 0
#define VALGRIND_MAKE_MEM_UNDEFINED(memory, size) 0
#endif

#define WEAK(symbol) __asm__(symbol) __attribute__((weak))

void asan_poison(const void *memory, size_t size) WEAK("__asan_poison_memory_region");
void asan_unpoison(const void *memory, size_t size) WEAK("__asan_unpoison_memory_region");
int asan_is_poisoned(const void *memory) WEAK("__asan_address_is_poisoned");
void asan_report(void *code, void *frame, void *stack, void *memory, int is_write, size_t size)
    WEAK("__asan_report_error");

bool checker_present(void)
{
    return asan_poison || RUNNING_ON_VALGRIND;
}

bool checker_forbid(void *memory, size_t size)
{
    if (!asan_poison) {
        if (VALGRIND_CHECK_MEM_IS_ADDRESSABLE(memory, 1))
            return false;
        (void)VALGRIND_MAKE_MEM_NOACCESS(memory, size);
        return true;
    }
    if (asan_is_poisoned(memory)) {
        void *frame = __builtin_frame_address(0);
        asan_report(__builtin_return_address(0), frame, frame, memory, true, 1);
        return false;
    }
    asan_poison(memory, size);
    return true;
}

void checker_allow(void *memory, size_t size)
{
    if (asan_unpoison)
        asan_unpoison(memory, size);
    (void)VALGRIND_MAKE_MEM_UNDEFINED(memory, size);
}
