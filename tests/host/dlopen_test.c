/* A host that knows nothing of the library loads and unloads a plug-in that uses it. */
#include <pthread.h>
#include <unistd.h>

#include "plugin.h"
#include "support/testing.h"

static void *visit_and_exit(void *release)
{
    *(int *)release = plugin_visit(PLUGIN_1);
    return NULL;
}

static void a_thread_may_exit_after_the_plugin_is_closed(void **state)
{
    (void)state;
    int release = 0;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, visit_and_exit, &release), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(release, 1);
}

static void loading_again_and_again_uses_up_no_pthread_keys(void **state)
{
    (void)state;
    pthread_key_t before;
    pthread_key_t after;
    assert_int_equal(pthread_key_create(&before, NULL), 0);
    pthread_key_delete(before);
    for (int i = 0; i < 100; i++)
        assert_int_equal(plugin_visit(PLUGIN_1), 1);
    assert_int_equal(pthread_key_create(&after, NULL), 0);
    pthread_key_delete(after);
    assert_int_equal(after, before);
}

static void a_plugin_that_is_replaced_runs_the_new_code(void **state)
{
    (void)state;
    const char *releases[] = {PLUGIN_1, PLUGIN_2};
    char path[64];
    snprintf(path, sizeof path, "./plugin-%d.so", getpid());
    for (int i = 0; i < 2; i++) {
        assert_int_equal(symlink(releases[i], path), 0);
        int release = plugin_visit(path);
        unlink(path);
        assert_int_equal(release, i + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plugin_that_is_replaced_runs_the_new_code),
        cmocka_unit_test(a_thread_may_exit_after_the_plugin_is_closed),
        cmocka_unit_test(loading_again_and_again_uses_up_no_pthread_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
