/* Keeps pthread_cancel() out of the library. A thread that ended inside one of our calls would
 * leave its locks held, so each libc call that is a cancellation point goes in UNCANCELLABLE(). A
 * request stays pending until the thread's own code reaches such a point. */
#ifndef OS_CANCEL_H
#define OS_CANCEL_H

#include <pthread.h>

#define UNCANCELLABLE(...)                                                                         \
    do {                                                                                           \
        int cancel_state;                                                                          \
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);                             \
        __VA_ARGS__;                                                                               \
        pthread_setcancelstate(cancel_state, &cancel_state);                                       \
    } while (0)

#endif
