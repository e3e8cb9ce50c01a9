/* What a report says of how far its samples can be trusted. */
#include "notice/python.h"
#include "profiler/output/output.h"
#include "tests/unit/scene.h"

static void add_samples(struct scene *scene, int count, enum stack_end end)
{
    uint32_t stack = scene_call(scene, NO_ID, "main");

    while (count--)
        scene_sample(scene, (struct sample){.period = 1000, .stack = stack, .end = (uint8_t)end});
}

/* Frees the scene. */
static void assert_report_has(struct scene *scene, output_writer *write, const char *expected)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    assert_int_equal(write(out, scene_view(scene), &(struct output_options){.columns = 400}), 0);
    fclose(out);
    if (!strstr(text, expected))
        fail_msg("no '%s' in:\n%s", expected, text);
    free(text);
    scene_free(scene);
}

static void check_stacks(int whole, int truncated, int without, const char *expected)
{
    struct scene scene = scene_new((struct profile_options){0});

    add_samples(&scene, whole, STACK_WHOLE);
    add_samples(&scene, truncated, STACK_TOO_DEEP);
    add_samples(&scene, without, STACK_NOT_RECORDED);
    assert_report_has(&scene, write_text, expected);
}

TEST(samples_without_a_stack_count_as_neither_whole_nor_truncated)
{
    check_stacks(6, 0, 94, "100.0% whole stacks");
    check_stacks(6, 2, 92, "75.0% whole stacks");
    check_stacks(6, 2, 92, "25.0% of stacks are truncated");
    check_stacks(0, 0, 100, "no call graph");
}

static void check_python(uint64_t samples, uint64_t unread, uint64_t mismatched,
                         const char *expected)
{
    struct scene scene = scene_new((struct profile_options){0});
    struct notice missing = notice_of_missing_python_frames(samples, unread, mismatched);

    add_samples(&scene, 1, STACK_WHOLE);
    assert_int_equal(notices_add(&scene.catalog->notices, &missing), 0);
    assert_report_has(&scene, write_json, expected);
}

TEST(a_few_samples_without_python_frames_are_counted_but_get_no_warning)
{
    check_python(50, 5, 0, "\"warnings\": []");
    check_python(50, 5, 0,
                 "\"notes\": [\"of 50 samples in Python, some show only native frames: 5 ");
    check_python(50, 5, 1, "\"warnings\": [\"of 50 samples in Python");
    check_python(2000, 10, 10, "\"notes\": [\"of 2000 samples in Python");
    check_python(2000, 10, 11, "\"warnings\": [\"of 2000 samples in Python");
    check_python(2000, 10, 11, "\"notes\": []");
}

static void check_sleeper(bool has_waits, int samples, const char *expected)
{
    struct scene scene = scene_new((struct profile_options){0});
    struct event_info waits = {.name = catalog_string(scene.catalog, "off-cpu"),
                               .is_off_cpu = true};

    scene.catalog->duration = 1000000000;
    scene.catalog->events.items[0].frequency = 999;
    scene.catalog->events.items[0].totals.has_counted = true;
    if (has_waits)
        catalog_event(scene.catalog, &waits);
    add_samples(&scene, samples, STACK_WHOLE);
    assert_report_has(&scene, write_text, expected);
}

TEST(a_sleeping_target_is_not_told_to_record_waits_that_it_has)
{
    check_sleeper(false, 0, "; record --off-cpu shows where it waits");
    check_sleeper(true, 0, "; the event off-cpu shows where it waits");
    check_sleeper(false, 2, "mostly asleep, and record --off-cpu shows where");
    check_sleeper(true, 2, "mostly asleep, and the event off-cpu shows where");
}

TEST(a_wait_without_a_stack_may_be_from_before_a_resume)
{
    struct scene scene = scene_new((struct profile_options){0});

    scene.catalog->events.items[0].is_off_cpu = true;
    add_samples(&scene, 80, STACK_WHOLE);
    add_samples(&scene, 20, STACK_NO_USER_STATE);
    assert_report_has(&scene, write_text, "under way when sampling began or resumed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_without_a_stack_count_as_neither_whole_nor_truncated),
        cmocka_unit_test(a_few_samples_without_python_frames_are_counted_but_get_no_warning),
        cmocka_unit_test(a_sleeping_target_is_not_told_to_record_waits_that_it_has),
        cmocka_unit_test(a_wait_without_a_stack_may_be_from_before_a_resume),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
