/* Keeps the books of ledger.h. */
#include "ledger.h"

#include <stdatomic.h>
#include <string.h>

static struct account {
    uint64_t accepted;               /* the key's submitter */
    uint64_t runs, releases, faults; /* the key's callbacks */
    atomic_uint inside;              /* relaxed, so that it orders nothing for the library */
} accounts[LEDGER_KEYS];

const lnw_task ledger_task = {.name = "ledger", .run = ledger_run, .release = ledger_release};

void ledger_clear(void)
{
    memset(accounts, 0, sizeof accounts);
}

void *ledger_next(lnw_key key)
{
    return (void *)(uintptr_t)accounts[key].accepted;
}

lnw_status ledger_note(lnw_key key, lnw_status answer)
{
    accounts[key].accepted += answer == LNW_OK;
    return answer;
}

/* A job's turn lasts from the release of the one before it until its own. */
static void book(struct account *account, const void *job, uint64_t *column)
{
    bool overlaps = atomic_fetch_add_explicit(&account->inside, 1, memory_order_relaxed) != 0;
    account->faults += overlaps || (uintptr_t)job != account->releases;
    ++*column;
    atomic_fetch_sub_explicit(&account->inside, 1, memory_order_relaxed);
}

lnw_next ledger_run(const lnw_call *call, void *arg)
{
    book(&accounts[call->key], arg, &accounts[call->key].runs);
    return LNW_DONE;
}

void ledger_release(const lnw_end *end, void *arg)
{
    book(&accounts[end->key], arg, &accounts[end->key].releases);
}

struct ledger_totals ledger_totals(void)
{
    struct ledger_totals totals = {0};
    for (size_t key = 0; key < LEDGER_KEYS; key++) {
        totals.accepted += accounts[key].accepted;
        totals.runs += accounts[key].runs;
        totals.releases += accounts[key].releases;
        totals.faults += accounts[key].faults;
    }
    return totals;
}
