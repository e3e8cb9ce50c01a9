#include "profiler/analysis/live.h"

#include <math.h>

#include "internal/buffer.h"
#include "tests/unit/unit.h"

/* Functions 0 to 3 are called a to d, and have one location each. */
static int set_up(void **state)
{
    struct catalog *catalog = catalog_new();
    uint32_t module = catalog_add_module(catalog, &(struct module_info){0});

    catalog_event(catalog, &(struct event_info){.name = catalog_string(catalog, "first")});
    catalog_event(catalog, &(struct event_info){.name = catalog_string(catalog, "second")});
    for (char name[] = "a"; name[0] <= 'd'; name[0]++)
        catalog_add_location(catalog, module, 0,
                             catalog_function(catalog, catalog_string(catalog, name), module));
    *state = live_profile_new(catalog);
    return 0;
}

static int tear_down(void **state)
{
    struct live_profile *profile = *state;

    catalog_free((struct catalog *)profile->catalog);
    live_profile_free(profile);
    return 0;
}

/* Each sample is in a stack epoch of its own, so equal stack ids mean different stacks. */
static void add(struct live_profile *profile, const char *calls, struct sample sample)
{
    struct catalog *catalog = (struct catalog *)profile->catalog;
    struct error error;

    catalog_start_stack_epoch(catalog);
    sample.stack = NO_ID;
    for (; *calls; calls++)
        sample.stack = catalog_stack(catalog, sample.stack, (uint32_t)(*calls - 'a'));
    assert_int_equal(profile->sink.add_sample(&profile->sink, &sample, &error), 0);
}

/* The callers of a function, or with 0 every function, as "NAME SELF/TOTAL ". */
static void assert_rows(const struct live_event *event, char callee, const char *expected)
{
    live_rows rows = {0};
    struct buffer text = {0};

    assert_int_equal(callee ? live_callers(event, (uint32_t)(callee - 'a'), &rows)
                            : live_functions(event, false, &rows),
                     0);
    vec_for_each(row, &rows)
        buffer_printf(&text, "%c %g/%g ", 'a' + (int)row->function, row->self, row->total);
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    vec_free(&rows);
}

static void recursion_counts_once_and_events_stay_apart(void **state)
{
    struct live_profile *profile = *state;

    add(profile, "abbbc", (struct sample){.period = 6});
    add(profile, "ac", (struct sample){.period = 3});
    add(profile, "ab", (struct sample){.period = 2});
    add(profile, "ad", (struct sample){.event = 1, .period = 100});
    assert_rows(&profile->events.items[0], 0, "c 9/9 b 2/8 a 0/11 ");
    assert_rows(&profile->events.items[0], 'b', "a 0/8 b 0/6 ");
    assert_rows(&profile->events.items[0], 'c', "b 0/6 a 0/3 ");
    assert_rows(&profile->events.items[1], 0, "d 100/100 a 0/100 ");
}

static void a_truncated_stack_shows_among_the_callers(void **state)
{
    struct live_profile *profile = *state;
    live_rows rows = {0};

    add(profile, "ab", (struct sample){.period = 1});
    add(profile, "b", (struct sample){.period = 3, .end = STACK_NO_RULE});
    assert_int_equal(live_callers(&profile->events.items[0], 1, &rows), 0);
    assert_int_equal(rows.count, 2);
    assert_true(rows.items[0].function == NO_ID && rows.items[0].total == 3);
    vec_free(&rows);
}

static void weights_fade_and_then_vanish(void **state)
{
    struct live_profile *profile = *state;
    const struct live_event *event = &profile->events.items[0];

    profile->half_life = 100;
    add(profile, "ab", (struct sample){.period = 8});
    add(profile, "cb", (struct sample){.period = 8, .time = 200});
    assert_rows(event, 'b', "c 0/8 a 0/2 ");
    live_profile_advance(profile, 500);
    assert_rows(event, 0, "b 1.25/1.25 c 0/1 ");
    live_profile_clear(profile);
    assert_rows(event, 0, "");
}

static void a_backlog_weighs_by_its_age_and_keeps_the_rate(void **state)
{
    struct live_profile *profile = *state;
    const struct live_event *event = &profile->events.items[0];

    profile->half_life = 1000;
    live_profile_advance(profile, 2000);
    for (uint64_t time = 0; time < 2000; time++)
        add(profile, time < 1000 ? "a" : "b", (struct sample){.period = 3, .time = time});
    assert_true(fabs(event->functions.items[1].self / event->functions.items[0].self - 2) < 1e-6);
    assert_true(fabs(event->weight / profile->span - 3) < 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(recursion_counts_once_and_events_stay_apart, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_truncated_stack_shows_among_the_callers, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(weights_fade_and_then_vanish, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_backlog_weighs_by_its_age_and_keeps_the_rate, set_up,
                                        tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
