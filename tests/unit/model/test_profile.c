#include "profiler/model/text.h"
#include "tests/unit/scene.h"

#define BUCKETS 64

TEST(memory_follows_stacks_not_samples_or_threads)
{
    struct scene scene = scene_new((struct profile_options){0});
    uint32_t stacks[] = {scene_call(&scene, NO_ID, "a"), scene_call(&scene, NO_ID, "b")};
    string_id name = catalog_string(scene.catalog, "app");

    for (int i = 0; i < 50000; i++) {
        uint32_t thread =
            catalog_thread(scene.catalog, &(struct thread_info){1, i % 100, name, name});

        scene_sample(&scene, (struct sample){.time = (uint64_t)i * 1000000,
                                             .period = 3,
                                             .stack = stacks[i % 2],
                                             .thread = thread,
                                             .cpu = i % 7});
    }
    assert_int_equal(scene.profile->tallies.count, 2);
    assert_int_equal(scene_view(&scene)->events.items[0].total.weight, 150000);
    scene_free(&scene);
}

TEST(buckets_widen_and_keep_each_weight_in_its_place)
{
    enum {
        SAMPLES = 5000
    };
    static struct sample samples[SAMPLES];
    struct scene scene = scene_new((struct profile_options){.max_time_buckets = BUCKETS});
    uint32_t stack = scene_call(&scene, NO_ID, "a");
    uint64_t expected[BUCKETS] = {0}, seed = 1;

    for (size_t i = 0; i < SAMPLES; i++) {
        samples[i] = (struct sample){
            .time = test_random(&seed) % (1 + (uint64_t)i * 3000000), .period = i, .stack = stack};
        scene_sample(&scene, samples[i]);
    }
    assert_in_range(scene.profile->tallies.count, BUCKETS / 2, BUCKETS);
    for (size_t i = 0; i < SAMPLES; i++)
        expected[samples[i].time / scene.profile->bucket_width] += samples[i].period;
    vec_for_each(tally, &scene.profile->tallies)
        assert_int_equal(tally->cost.weight, expected[tally->key.time]);
    scene_free(&scene);
}

TEST(many_stacks_get_fewer_buckets)
{
    enum {
        STACKS = 2000,
        SAMPLES = 1000000
    };
    struct scene scene = scene_new((struct profile_options){.max_time_buckets = 512});

    for (int i = 0; i < STACKS; i++)
        scene_call(&scene, NO_ID, "a");
    for (uint32_t i = 0; i < SAMPLES; i++)
        scene_sample(&scene,
                     (struct sample){.time = (uint64_t)i * 1000, .period = 1, .stack = i % STACKS});
    assert_in_range(scene.profile->tallies.count, 16 * STACKS, SAMPLES * 2 / 5);
    assert_int_equal(scene_view(&scene)->events.items[0].total.weight, SAMPLES);
    scene_free(&scene);
}

TEST(a_wait_spreads_over_its_buckets_and_stays_one_sample)
{
    struct scene scene = scene_new((struct profile_options){.max_time_buckets = BUCKETS});

    scene.catalog->events.items[0].is_off_cpu = true;
    scene_sample(&scene, (struct sample){.time = 100000000,
                                         .period = 500000000,
                                         .stack = scene_call(&scene, NO_ID, "nap")});
    assert_true(scene.profile->tallies.count > BUCKETS / 4);
    vec_for_each(tally, &scene.profile->tallies)
        assert_in_range(tally->cost.weight, 1, scene.profile->bucket_width);

    const struct cost *total = &scene_view(&scene)->events.items[0].total;
    assert_int_equal(total->weight, 500000000);
    assert_int_equal(total->samples, 1);
    scene_free(&scene);
}

TEST(absurd_times_and_periods_saturate)
{
    struct scene scene = scene_new((struct profile_options){.max_time_buckets = BUCKETS});
    uint32_t stack = scene_call(&scene, NO_ID, "nap");

    scene.catalog->events.items[0].is_off_cpu = true;
    for (uint64_t time = 1; time; time <<= 1)
        scene_sample(&scene, (struct sample){.time = time, .period = UINT64_MAX, .stack = stack});
    assert_true(scene.profile->tallies.count <= BUCKETS);
    assert_true(profile_offered(scene.profile, 0).weight == UINT64_MAX);

    struct error error;
    assert_int_equal(view_new(scene.profile, &(struct view_options){0}, &scene.view, &error),
                     -E2BIG);
    scene_free(&scene);
}

TEST(figures_read_well_and_never_round_to_all_or_nothing)
{
    assert_string_equal(text_count(1234567).text, "1,234,567");
    assert_string_equal(text_percent(99999, 100000).text, "99.9%");
    assert_string_equal(text_percent(1, 100000).text, "<0.1%");
    assert_string_equal(text_percent(0, 0).text, "0.0%");
    assert_string_equal(text_amount(999600, "nanoseconds").text, "1.00 ms");
    assert_string_equal(text_amount(7, "nanoseconds").text, "7 ns");
    assert_string_equal(text_amount(3.6e12, "nanoseconds").text, "3600 s");
    assert_string_equal(text_amount(5203118411, "cycles").text, "5.20 G cycles");
    assert_string_equal(text_amount(12000, "faults").text, "12,000 faults");
    assert_string_equal(text_amount(1, "faults").text, "1 fault");
    assert_string_equal(text_amount(1, "misses").text, "1 miss");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_follows_stacks_not_samples_or_threads),
        cmocka_unit_test(buckets_widen_and_keep_each_weight_in_its_place),
        cmocka_unit_test(many_stacks_get_fewer_buckets),
        cmocka_unit_test(a_wait_spreads_over_its_buckets_and_stays_one_sample),
        cmocka_unit_test(absurd_times_and_periods_saturate),
        cmocka_unit_test(figures_read_well_and_never_round_to_all_or_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
