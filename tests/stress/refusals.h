/* Checks that the room hook follows each refusal for room. */
#ifndef TESTS_STRESS_REFUSALS_H
#define TESTS_STRESS_REFUSALS_H

#include "books.h"

/* The hook's calls for each key and, last, for the scheduler. All zero is none. */
struct refusals {
    struct room_calls {
        _Atomic(uint64_t) made, owed;
    } calls[BOOKS_KEYS + 1];
};

/* The calls that were made before a submit began. */
struct refusals_mark {
    lnw_key key;
    uint64_t for_key, for_all;
};

struct refusals_mark refusals_mark(struct refusals *refusals, lnw_key key);
void refusals_note(struct refusals *refusals, struct refusals_mark mark, lnw_status answer);
void refusals_hear_of_room(struct refusals *refusals, const lnw_key *key);
bool refusals_are_answered(struct refusals *refusals);

#endif
