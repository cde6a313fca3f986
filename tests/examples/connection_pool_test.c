/* examples/connection_pool.c, against a server that dies. */
#include <stdio.h>
#include <stdlib.h>

#include "server.h"
#include "support/testing.h"
#include "support/wait.h"

enum { SENSORS = 8, CONNECTIONS = 4, KILLS = 3 };

#define READERS "16"

static void await_readings(struct server *server)
{
    for (int sensor = 0; sensor < SENSORS; sensor++)
        WAIT_UNTIL(SERVER_COUNT(server, "LLEN sensor:%d", sensor) >= 5);
}

static void await_outage(struct child *child)
{
    for (int sensor = 0; sensor < SENSORS; sensor++) {
        char text[48];
        snprintf(text, sizeof text, "sensor %d waits for the server", sensor);
        WAIT_UNTIL(child_said(child, text));
    }
}

/* Twice what the pool's backoff allows: a dial for each connection and 8 quick retries an outage,
 * then 8 a second, and maintenance's own. */
static long most_refused_dials(lnw_ns elapsed)
{
    return 2 * (KILLS * (CONNECTIONS + 8) + 9 * elapsed / LNW_SEC(1));
}

/* The first outage outlasts the borrows' timeouts. The others end as soon as they can, and so leave
 * dead connections beside a live server. */
static void carries_on_through_kills_and_restarts_under_load(void **state)
{
    struct server *server = *state;
    struct child child;
    lnw_ns began = monotonic_now();
    CHILD_START(&child, EXAMPLE, server->port, READERS);
    for (int kill = 0; kill < KILLS; kill++) {
        await_readings(server);
        server_kill(server);
        if (kill == 0)
            await_outage(&child);
        server_start(server);
    }
    await_readings(server);
    child_terminate(&child);

    /* The last server began empty, and has each sensor's readings from its outage to the last. */
    long last_readings = 0;
    for (int sensor = 0; sensor < SENSORS; sensor++) {
        struct run run = server_read_run(server, "sensor", sensor);
        assert_true(run.first > 1);
        last_readings += run.last;
    }
    assert_int_equal(child_count(&child, " taken"), last_readings);
    assert_int_equal(child_count(&child, " stored"), last_readings);
    assert_true(child_count(&child, " answered") > 0);
    long dead = child_count(&child, " found dead");
    assert_true(dead >= KILLS);
    assert_true(child_count(&child, " opened") <= CONNECTIONS + dead);
    assert_in_range(child_count(&child, " refused"), 1,
                    most_refused_dials(monotonic_now() - began));
}

static void has_no_default_server(void **state)
{
    (void)state;
    struct child child;
    CHILD_START(&child, EXAMPLE);
    child_expect_exit(&child, EXIT_FAILURE);
    assert_true(child_said(&child, "usage"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(carries_on_through_kills_and_restarts_under_load,
                                        server_setup, server_teardown),
        cmocka_unit_test(has_no_default_server),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
