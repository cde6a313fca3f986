/* The tagged stack, with other threads' steps played inside its racy windows. */
#include "pool/stack.h"

#include "support/testing.h"

static struct stack stack;
static struct stack_link links[4];
static void (*interloper)(void);

void race_point(void)
{
    void (*act)(void) = interloper;
    interloper = NULL;
    if (act)
        act();
}

static struct stack_link *link_named(void *items, uint32_t index)
{
    return (struct stack_link *)items + index;
}

static void push(uint32_t index)
{
    stack_push(&stack, &links[index], index);
}

static uint32_t pop(void)
{
    return stack_pop(&stack, link_named, links);
}

static void pop_two_and_push_the_first(void)
{
    uint32_t first = pop();
    assert_int_equal(pop(), 2);
    push(first);
}

static void paused_pop_does_not_revive_an_item_in_use(void **state)
{
    (void)state;
    push(3);
    push(2);
    push(1);
    interloper = pop_two_and_push_the_first;
    assert_int_equal(pop(), 1);
    assert_int_equal(pop(), 3);
    assert_int_equal(pop(), 0);
}

static void push_two(void)
{
    push(2);
}

static void paused_push_loses_nothing(void **state)
{
    (void)state;
    interloper = push_two;
    push(1);
    assert_int_equal(pop(), 1);
    assert_int_equal(pop(), 2);
    assert_int_equal(pop(), 0);
}

static void tag_wraps_without_touching_the_top(void **state)
{
    (void)state;
    atomic_store(&stack.head, (uint64_t)UINT32_MAX << 32);
    push(3);
    assert_int_equal(pop(), 3);
    assert_int_equal(pop(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paused_pop_does_not_revive_an_item_in_use),
        cmocka_unit_test(paused_push_loses_nothing),
        cmocka_unit_test(tag_wraps_without_touching_the_top),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
