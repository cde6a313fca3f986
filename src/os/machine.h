/* What hot paths tell the compiler and the processor. */
#ifndef OS_MACHINE_H
#define OS_MACHINE_H

#include <stdalign.h>
#include <stddef.h>

#include <lanewheel/base.h>

#define CACHE_LINE 64

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* A fast path is written once and inlined into each caller; its slow path stays out of line. */
#define FAST_PATH static inline __attribute__((always_inline))
#define SLOW_PATH __attribute__((noinline))
/* Inlines every call but those of slow paths, across files too in an optimised build. */
#define FLATTENED __attribute__((flatten))

/* Keep all of these under 256 bytes. */
#define THREAD_LOCAL _Thread_local LNW_TLS_MODEL

#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* These evaluate each argument once, so they are not constant expressions. */
#define MIN_OF(a, b) CHOOSE(a, <, b, __COUNTER__)
#define MAX_OF(a, b) CHOOSE(a, >, b, __COUNTER__)

/* The number makes the names unique, so that a nested use shadows nothing. */
#define CHOOSE(a, beats, b, number) CHOOSE_NUMBERED(a, beats, b, number)
#define CHOOSE_NUMBERED(a, beats, b, number)                                                       \
    __extension__({                                                                                \
        __typeof__((a) + (b)) first_##number = (a);                                                \
        __typeof__((a) + (b)) second_##number = (b);                                               \
        first_##number beats second_##number ? first_##number : second_##number;                   \
    })

/* Marks a window in which another thread's step matters. The stress build stalls there. */
#ifdef LANEWHEEL_RACE_POINTS
void race_point(void);
#else
#define race_point() ((void)0)
#endif

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ __volatile__("isb");
#endif
}

#endif
