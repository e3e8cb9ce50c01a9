#include "profiler/resolve/python/readings.h"
#include "tests/unit/unit.h"

#define TOLERANCE 500

static void send_stack(struct python_readings *readings, int32_t tid, uint64_t time)
{
    static struct python_stack_message message = {.kind = PYTHON_MESSAGE_STACK};

    message.tid = tid;
    message.time = time;
    assert_int_equal(
        python_readings_receive(
            readings, cursor_over(&message, offsetof(struct python_stack_message, entries))),
        0);
}

static uint64_t time_of_stack(struct python_readings *readings, uint32_t event, int32_t tid,
                              uint64_t time)
{
    const struct python_reading *reading = python_readings_find(readings, event, tid, time);

    return reading ? reading->time : 0;
}

TEST(a_sample_gets_no_stack_of_another_thread_or_moment)
{
    struct python_readings readings = {.tolerance = TOLERANCE};

    send_stack(&readings, 2, 10005);
    send_stack(&readings, 1, 10002); /* from a slower CPU */
    send_stack(&readings, 1, 12002);
    assert_int_equal(time_of_stack(&readings, 0, 1, 10000), 10002);
    assert_int_equal(time_of_stack(&readings, 0, 2, 10001), 10005);
    assert_int_equal(time_of_stack(&readings, 0, 3, 10001), 0);
    assert_int_equal(time_of_stack(&readings, 0, 1, 11000), 0);
    python_readings_free(&readings);
}

TEST(in_a_burst_each_event_takes_the_side_that_it_has_learnt)
{
    struct python_readings readings = {.tolerance = TOLERANCE};

    send_stack(&readings, 1, 10010);
    send_stack(&readings, 1, 19990);
    assert_int_equal(time_of_stack(&readings, 0, 1, 10000), 10010);
    assert_int_equal(time_of_stack(&readings, 1, 1, 20000), 19990);

    send_stack(&readings, 1, 30000);
    send_stack(&readings, 1, 30020);
    assert_int_equal(time_of_stack(&readings, 0, 1, 30001), 30020);
    assert_int_equal(time_of_stack(&readings, 1, 1, 30019), 30000);
    python_readings_free(&readings);
}

TEST(stacks_whose_samples_were_lost_do_not_pile_up)
{
    struct python_readings readings = {.tolerance = TOLERANCE};

    for (uint64_t time = 1; time < 10000; time++) {
        send_stack(&readings, 1, time * 1000000);
        if (time % 10 == 0)
            assert_int_equal(time_of_stack(&readings, 0, 1, time * 1000000), time * 1000000);
    }
    assert_in_range(readings.waiting.count, 1, 500);
    python_readings_free(&readings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_gets_no_stack_of_another_thread_or_moment),
        cmocka_unit_test(in_a_burst_each_event_takes_the_side_that_it_has_learnt),
        cmocka_unit_test(stacks_whose_samples_were_lost_do_not_pile_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
