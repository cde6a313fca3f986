/* A host that knows nothing of the library loads and unloads a plug-in that uses it. */
#include <pthread.h>

#include "plugin.h"
#include "support/testing.h"

static void *visit_and_exit(void *succeeded)
{
    *(bool *)succeeded = plugin_visit(PLUGIN);
    return NULL;
}

static void a_thread_may_exit_after_the_plugin_is_closed(void **state)
{
    (void)state;
    bool succeeded = false;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, visit_and_exit, &succeeded), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_true(succeeded);
}

static void the_plugin_may_be_loaded_again_and_again(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++)
        assert_true(plugin_visit(PLUGIN));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_may_exit_after_the_plugin_is_closed),
        cmocka_unit_test(the_plugin_may_be_loaded_again_and_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
