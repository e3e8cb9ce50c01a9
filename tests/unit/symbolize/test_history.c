/* Joining, on made-up stacks: an outer caller, and under it one function that recurses. */
#include "symbolize/unwind/history.h"
#include "tests/unit/unit.h"

enum {
    LEFT = 0x100,
    RIGHT = 0x200,
    RECURSION = 0x300
};

static struct frame frames[STACK_MAX_FRAMES];
static struct activation activations[STACK_MAX_FRAMES];
static size_t total_bytes;

/* The innermost `visible` of `depth` frames. `registers` stands for what the recursion saves. */
static struct walk stack_under(uint64_t caller, uint64_t registers, size_t depth, size_t visible)
{
    for (size_t i = 0; i < visible; i++) {
        size_t level = depth - 1 - i;

        frames[i] = (struct frame){.address = level ? RECURSION : caller};
        activations[i] =
            (struct activation){.sp = 0x7000000 - 64 * level, .registers = {(uint16_t)registers}};
    }
    return (struct walk){.frames = frames, .activations = activations, .count = visible};
}

static void remember(struct stack_history **history, uint64_t caller, uint64_t registers,
                     size_t depth)
{
    struct walk walk = stack_under(caller, registers, depth, depth);

    history_remember(history, &walk, &total_bytes);
}

/* The outermost address of the joined stack, or 0. */
static uint64_t join(struct stack_history **history, uint64_t registers, size_t depth)
{
    struct walk walk = stack_under(0, registers, depth, 10);

    if (!history_join(*history, &walk, walk.count)) {
        assert_int_equal(walk.count, 10);
        return 0;
    }
    assert_int_equal(walk.count, depth);
    assert_int_equal(walk.methods, STACK_BY_JOINING);
    history_remember(history, &walk, &total_bytes);
    return frames[depth - 1].address;
}

TEST(each_join_carries_the_next)
{
    struct stack_history *history = NULL;

    assert_int_equal(join(&history, 1, 12), 0);
    remember(&history, LEFT, 1, 10);
    for (size_t depth = 12; depth < 1000; depth += 5)
        assert_int_equal(join(&history, 1, depth), LEFT);
    history_free(history, &total_bytes);
}

TEST(three_frames_must_match)
{
    struct stack_history *history = NULL;

    remember(&history, LEFT, 1, 10);
    assert_int_equal(join(&history, 1, 17), 0);
    assert_int_equal(join(&history, 1, 16), LEFT);
    history_free(history, &total_bytes);
}

TEST(other_registers_mean_other_calls)
{
    struct stack_history *history = NULL;

    remember(&history, LEFT, 1, 50);
    assert_int_equal(join(&history, 2, 40), 0);
    remember(&history, RIGHT, 2, 50);
    assert_int_equal(join(&history, 2, 40), RIGHT);
    history_free(history, &total_bytes);
}

/* As after an NMI in the kernel. */
TEST(a_register_that_is_not_known_matches_any)
{
    struct stack_history *history = NULL;

    remember(&history, LEFT, 1, 50);
    assert_int_equal(join(&history, 0, 40), LEFT);
    history_free(history, &total_bytes);
}

TEST(calls_that_nothing_tells_apart_need_a_steady_caller)
{
    struct stack_history *history = NULL;

    remember(&history, LEFT, 1, 50);
    remember(&history, RIGHT, 1, 50);
    assert_int_equal(join(&history, 1, 40), 0);
    remember(&history, RIGHT, 7, 50);
    assert_int_equal(join(&history, 7, 40), 0);
    for (int i = 0; i < 3; i++)
        remember(&history, RIGHT, 1, 50);
    assert_int_equal(join(&history, 1, 40), RIGHT);

    for (int i = 0; i < 100; i++)
        remember(&history, i % 2 ? LEFT : RIGHT, 1, 50);
    for (int i = 0; i < 100; i++)
        remember(&history, LEFT, 1, 50);
    assert_int_equal(join(&history, 1, 40), 0);
    history_free(history, &total_bytes);
}

TEST(a_join_must_agree_with_the_chain)
{
    struct stack_history *history = NULL;

    remember(&history, LEFT, 1, 12);

    struct walk walk = stack_under(RIGHT, 1, 12, 12);
    assert_false(history_join(history, &walk, 8));
    walk = stack_under(LEFT, 1, 12, 12);
    assert_true(history_join(history, &walk, 8));
    history_free(history, &total_bytes);
}

TEST(memory_is_bounded_and_returned)
{
    struct stack_history *histories[100] = {0};

    for (size_t i = 0; i < ARRAY_COUNT(histories); i++)
        remember(&histories[i], LEFT, 1, STACK_MAX_FRAMES);
    assert_in_range(total_bytes, 1, 16 << 20);
    assert_int_equal(join(&histories[0], 1, 500), LEFT);
    assert_int_equal(join(&histories[99], 1, 500), 0);
    for (size_t i = 0; i < ARRAY_COUNT(histories); i++)
        history_free(histories[i], &total_bytes);
    assert_int_equal(total_bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_join_carries_the_next),
        cmocka_unit_test(three_frames_must_match),
        cmocka_unit_test(other_registers_mean_other_calls),
        cmocka_unit_test(a_register_that_is_not_known_matches_any),
        cmocka_unit_test(calls_that_nothing_tells_apart_need_a_steady_caller),
        cmocka_unit_test(a_join_must_agree_with_the_chain),
        cmocka_unit_test(memory_is_bounded_and_returned),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
