/* When the kernel's frame-pointer walk is dropped, and when it comes back. */
#include "internal/clock.h"
#include "profiler/capture/chain_choice.h"
#include "tests/unit/unit.h"

static void note(struct chain_choice *choice, enum record_kind kind, unsigned count,
                 uint16_t chain_length)
{
    struct record record = {.kind = kind, .sample.user_chain.length = chain_length};

    while (count--)
        chain_choice_note(choice, &record);
}

TEST(a_useless_chain_is_dropped_and_the_change_repeated_once)
{
    struct chain_choice choice = {0};

    note(&choice, RECORD_SAMPLE, 10, 1);
    assert_false(chain_choice_update(&choice, false, NS_PER_SECOND));
    note(&choice, RECORD_SAMPLE, 100, 2);
    assert_true(chain_choice_update(&choice, false, NS_PER_SECOND));
    assert_int_equal(choice.state, CHAIN_DROPPED);
    assert_false(chain_choice_update(&choice, false, NS_PER_SECOND + 1));
    assert_true(chain_choice_update(&choice, false, 2 * NS_PER_SECOND));
    assert_false(chain_choice_update(&choice, false, 3 * NS_PER_SECOND));
}

TEST(a_program_with_frame_pointers_keeps_it)
{
    struct chain_choice choice = {0};

    note(&choice, RECORD_SAMPLE, 1000, 5);
    note(&choice, RECORD_SAMPLE, 1000, 1);
    assert_false(chain_choice_update(&choice, false, NS_PER_SECOND));
    assert_int_equal(choice.state, CHAIN_ON_TRIAL);
}

TEST(many_threads_make_the_trial_longer)
{
    struct chain_choice choice = {0};

    note(&choice, RECORD_FORK, 200, 0);
    note(&choice, RECORD_SAMPLE, 3000, 1);
    assert_false(chain_choice_update(&choice, false, NS_PER_SECOND));
    note(&choice, RECORD_EXIT, 190, 0);
    assert_true(chain_choice_update(&choice, false, NS_PER_SECOND));
}

TEST(once_wanted_it_stays)
{
    struct chain_choice choice = {0};

    note(&choice, RECORD_SAMPLE, 100, 1);
    assert_true(chain_choice_update(&choice, false, NS_PER_SECOND));
    assert_true(chain_choice_update(&choice, true, NS_PER_SECOND));
    note(&choice, RECORD_SAMPLE, 100000, 1);
    chain_choice_update(&choice, false, 2 * NS_PER_SECOND);
    assert_int_equal(choice.state, CHAIN_KEPT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_useless_chain_is_dropped_and_the_change_repeated_once),
        cmocka_unit_test(a_program_with_frame_pointers_keeps_it),
        cmocka_unit_test(many_threads_make_the_trial_longer),
        cmocka_unit_test(once_wanted_it_stays),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
