/* The host keeps one malloc: libc's, unless the build asked for the system's jemalloc. */
#include <malloc.h>
#include <stdlib.h>

#include "load.h"
#include "plugin.h"
#include "support/testing.h"

static struct load load;

static int start_load(void **state)
{
    (void)state;
    return load_start(&load) ? 0 : -1;
}

static int finish_load(void **state)
{
    (void)state;
    load_await_progress(&load);
    return load_finish(&load) ? 0 : -1;
}

static void the_process_has_one_allocator(void **state)
{
    (void)state;
    static const char *const names[] = {"malloc", "calloc", "realloc", "posix_memalign", "free"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Dl_info owner;
        assert_true(dladdr(dlsym(RTLD_DEFAULT, names[i]), &owner));
        assert_non_null(strstr(owner.dli_fname, HOST_ON_JEMALLOC ? "/libjemalloc.so" : "/libc.so"));
    }
    assert_int_equal(dlsym(RTLD_DEFAULT, "mallocx") != NULL, HOST_ON_JEMALLOC);
}

/* A jemalloc that is merely hidden passes the test above, but takes the program's own calls. */
static void the_host_frees_what_libc_allocated(void **state)
{
    (void)state;
    char *text;
    assert_int_equal(asprintf(&text, "%4000s", ""), 4000);
    assert_true(malloc_usable_size(text) > 4000);
    free(text);
}

static void a_c_host_may_load_cxx_code_later(void **state)
{
    (void)state;
    assert_true(plugin_visit(PLUGIN));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_process_has_one_allocator, start_load, finish_load),
        cmocka_unit_test_setup_teardown(the_host_frees_what_libc_allocated, start_load,
                                        finish_load),
        cmocka_unit_test_setup_teardown(a_c_host_may_load_cxx_code_later, start_load, finish_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
