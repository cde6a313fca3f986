/* examples/connection_pool.c, against a server that dies. */
#include <stdio.h>
#include <stdlib.h>

#include "server.h"
#include "support/testing.h"
#include "support/wait.h"

enum { SENSORS = 8 };

static void await_readings(struct server *server)
{
    for (int sensor = 0; sensor < SENSORS; sensor++)
        WAIT_UNTIL(SERVER_COUNT(server, "LLEN sensor:%d", sensor) >= 5);
}

static void await_outage(struct child *child)
{
    for (int sensor = 0; sensor < SENSORS; sensor++) {
        char text[32];
        snprintf(text, sizeof text, "sensor %d waits", sensor);
        WAIT_UNTIL(child_said(child, text));
    }
}

static void carries_on_after_a_kill_and_a_restart(void **state)
{
    struct server *server = *state;
    struct child child;
    CHILD_START(&child, EXAMPLE, server->port);
    await_readings(server);
    server_kill(server);
    await_outage(&child);
    server_start(server);
    await_readings(server);
    child_terminate(&child);

    /* The new server began empty, and has each sensor's readings from the outage to the last. */
    long last_readings = 0;
    for (int sensor = 0; sensor < SENSORS; sensor++) {
        struct run run = server_read_run(server, "sensor", sensor);
        assert_true(run.first > 1);
        last_readings += run.last;
    }
    assert_int_equal(child_count(&child, " taken"), last_readings);
    assert_int_equal(child_count(&child, " stored"), last_readings);
    assert_true(child_count(&child, " found dead") > 0);
    assert_true(child_count(&child, " opened") <= 4 + child_count(&child, " found dead"));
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
        cmocka_unit_test_setup_teardown(carries_on_after_a_kill_and_a_restart, server_setup,
                                        server_teardown),
        cmocka_unit_test(has_no_default_server),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
