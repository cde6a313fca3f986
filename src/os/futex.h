/* The two futex calls that the library sleeps on. */
#ifndef OS_FUTEX_H
#define OS_FUTEX_H

#include <stdatomic.h>

#include <lanewheel/base.h>

/* Sleeps while `*word` is `expected`. May return early; false once `deadline` has passed. */
bool futex_wait(_Atomic(uint32_t) *word, uint32_t expected, lnw_ns deadline);

/* Uses only the address, which may have been freed. */
void futex_wake_all(_Atomic(uint32_t) *word);

#endif
