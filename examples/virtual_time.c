/* A unit test of a day of heartbeats and backoff, which takes milliseconds.
 *
 * The code under test takes a scheduler and cannot tell that its clock is virtual. The test moves
 * that clock, so it can expect exact counts and times.
 */
#include <inttypes.h>
#include <stdlib.h>

#include <lanewheel/lanewheel.h>

#include "scaffold/must.h"

#define MINUTES(n) LNW_SEC(60 * (lnw_ns)(n))
#define HOURS(n) MINUTES(60 * (lnw_ns)(n))

/* The code under test: a client that pings every 30 s, and redials when a ping fails. */

struct client {
    bool network_up; /* the test's stand-in for a socket */
    int64_t pings, dials;
    lnw_ns connected_at;
};

static lnw_next dial(const lnw_call *call, void *arg)
{
    struct client *client = arg;
    client->dials++;
    if (!client->network_up)
        return LNW_FAILED;
    client->connected_at = lnw_now(call->sched);
    return LNW_DONE;
}

static const lnw_task redial = {
    .run = dial,
    .retry = {.attempts = UINT32_MAX, .base = LNW_SEC(1), .cap = MINUTES(5)},
    .unique = LNW_UNIQUE_KEEP, /* However many pings fail, one redial is under way. */
};

static lnw_next ping(const lnw_call *call, void *arg)
{
    struct client *client = arg;
    if (client->network_up) {
        client->pings++;
        return LNW_DONE;
    }
    lnw_status status = lnw_submit(call->sched, call->key, &redial, client);
    return status == LNW_OK || status == LNW_EEXIST ? LNW_DONE : LNW_FAILED;
}

static lnw_status client_start(struct client *client, lnw_sched *sched)
{
    static const lnw_task heartbeat = {.run = ping};
    return lnw_every(sched, 1, &heartbeat, client, LNW_SEC(30), LNW_SEC(30), NULL);
}

/* The test. */

static int failures;

static void expect(const char *what, int64_t actual, int64_t expected)
{
    printf("%s %s: %" PRId64 "\n", actual == expected ? "ok   " : "WRONG", what, actual);
    failures += actual != expected;
}

int main(void)
{
    lnw_sched *sched;
    struct client client = {.network_up = true};
    MUST(lnw_create(&(lnw_config){.mode = LNW_VIRTUAL}, &sched));
    MUST(client_start(&client, sched));

    MUST(lnw_advance(sched, HOURS(6)));
    expect("pings in six good hours", client.pings, 720);

    /* The first ping fails 30 s in. Nine waits double from 1 s to 256 s, which makes 10 dials by
     * 541 s; from then on there is one every 300 s. */
    client.network_up = false;
    MUST(lnw_advance(sched, HOURS(1)));
    expect("dials in an hour's outage", client.dials, 20);

    client.network_up = true;
    MUST(lnw_advance(sched, HOURS(1)));
    expect("seconds to reconnect after it", (client.connected_at - HOURS(7)) / LNW_SEC(1), 241);

    /* lnw_jump() runs nothing, as if the process had been frozen. */
    client.pings = 0;
    MUST(lnw_jump(sched, HOURS(1)));
    MUST(lnw_advance(sched, 0));
    expect("pings that make up for an hour's stall", client.pings, 1);

    client.pings = 0;
    MUST(lnw_advance(sched, HOURS(24) - lnw_now(sched)));
    expect("pings in the last 15 hours", client.pings, 1800);
    expect("dials in the whole day", client.dials, 21);

    MUST(lnw_shutdown(sched, MINUTES(1)));
    MUST(lnw_destroy(sched));
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
