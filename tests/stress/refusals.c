/* Counts for refusals.h. */
#include "refusals.h"

#include "require.h"

enum { FOR_ALL = BOOKS_KEYS };

struct refusals_mark refusals_mark(struct refusals *refusals, lnw_key key)
{
    return (struct refusals_mark){key, LOAD(refusals->calls[key].made),
                                  LOAD(refusals->calls[FOR_ALL].made)};
}

/* Two refusals may overwrite each other, which only asks for less. */
void refusals_note(struct refusals *refusals, struct refusals_mark mark, lnw_status answer)
{
    if (answer == LNW_EKEYFULL)
        STORE(refusals->calls[mark.key].owed, mark.for_key + 1);
    if (answer == LNW_EFULL)
        STORE(refusals->calls[FOR_ALL].owed, mark.for_all + 1);
}

void refusals_hear_of_room(struct refusals *refusals, const lnw_key *key)
{
    REQUIRE(!key || *key < BOOKS_KEYS);
    ADD(refusals->calls[key ? *key : FOR_ALL].made, 1);
}

bool refusals_are_answered(struct refusals *refusals)
{
    for (size_t i = 0; i <= FOR_ALL; i++)
        if (LOAD(refusals->calls[i].made) < LOAD(refusals->calls[i].owed))
            return false;
    return true;
}
