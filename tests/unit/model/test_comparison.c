/* Seeded simulations of whole comparisons. Each prints the rate that it found. */
#include <math.h>

#include "profiler/analysis/comparison.h"
#include "tests/unit/scene.h"

#define TRIALS 400
#define MAX_FUNCTIONS 100

/*
 * Function 0 has the given share, and the others divide the rest as 1, 1/2, 1/3, ...
 * Function n is called by function n / 2, but for the first two.
 */
struct experiment {
    unsigned functions;
    unsigned runs[SIDE_COUNT];
    unsigned samples[SIDE_COUNT];
    double share[SIDE_COUNT];
    double run_spread; /* the standard deviation of that share from run to run */
    bool periods_vary;
};

/* Of the trials. */
struct outcome {
    double any_alarm, failed_the_gate, found_the_rise, covered_the_truth;
};

static double uniform(uint64_t *seed)
{
    return ((double)(test_random(seed) >> 11) + 0.5) / (double)(UINT64_C(1) << 53);
}

static double normal(uint64_t *seed)
{
    double radius = sqrt(-2 * log(uniform(seed)));

    return radius * cos(2 * M_PI * uniform(seed));
}

static void add_run(struct comparison *comparison, const struct experiment *experiment,
                    enum side side, uint64_t *seed)
{
    struct scene scene = scene_new((struct profile_options){0});
    double share = experiment->share[side] + experiment->run_spread * normal(seed);
    double harmonic[MAX_FUNCTIONS] = {0};
    struct error error;

    for (unsigned i = 0; i < experiment->functions; i++) {
        char name[16];

        snprintf(name, sizeof(name), "f%u", i);
        assert_int_equal(scene_call(&scene, i < 2 ? NO_ID : i / 2, name), i);
        harmonic[i] = i ? harmonic[i - 1] + 1.0 / i : 0;
    }
    for (unsigned i = 0; i < experiment->samples[side]; i++) {
        struct sample sample = {.period = 1000};

        if (uniform(seed) >= share)
            for (double point = uniform(seed) * harmonic[experiment->functions - 1];
                 harmonic[sample.stack] < point;)
                sample.stack++;
        if (experiment->periods_vary)
            sample.period = 1 + (uint64_t)(1000 * exp(1.5 * normal(seed)));
        scene_sample(&scene, sample);
    }
    assert_int_equal(comparison_add(comparison, side, "run", scene_view(&scene), &error), 0);
    scene_free(&scene);
}

static void run_check(const struct experiment *experiment, uint64_t *seed, struct outcome *outcome)
{
    double truth = experiment->share[SIDE_NEW] - experiment->share[SIDE_OLD];
    struct comparison comparison = {0};
    difference_list list = {0}, callers = {0};

    for (enum side side = 0; side < SIDE_COUNT; side++)
        for (unsigned run = 0; run < experiment->runs[side]; run++)
            add_run(&comparison, experiment, side, seed);
    assert_int_equal(comparison_finish(&comparison), 0);
    assert_int_equal(comparison_differences(&comparison, FAMILY_FUNCTIONS, &list), 0);
    assert_int_equal(comparison_changed_callers(&comparison, &callers), 0);

    bool any_alarm = false, any_rise = false;
    vec_for_each(difference, &callers)
        any_rise |= difference->share.low > 0;
    vec_for_each(difference, &list) {
        const struct change *share = &difference->share;

        any_alarm |= change_is_significant(share);
        any_rise |= share->low > 0;
        if (strcmp(comparison.tree.frames.items[difference->id].name, "f0") != 0)
            continue;
        outcome->found_the_rise += (share->low > 0) / (double)TRIALS;
        outcome->covered_the_truth +=
            (share->low <= truth && truth <= share->high) / (double)TRIALS;
    }
    outcome->any_alarm += any_alarm / (double)TRIALS;
    outcome->failed_the_gate += any_rise / (double)TRIALS;
    vec_free(&list);
    vec_free(&callers);
    comparison_free(&comparison);
}

static struct outcome simulate(struct experiment experiment)
{
    struct outcome outcome = {0};
    uint64_t seed = 2026;

    for (int trial = 0; trial < TRIALS; trial++)
        run_check(&experiment, &seed, &outcome);
    print_message("any alarm %.2f%%, gate failed %.2f%%, f0 found to rise %.2f%%, its interval "
                  "right %.2f%%\n",
                  100 * outcome.any_alarm, 100 * outcome.failed_the_gate,
                  100 * outcome.found_the_rise, 100 * outcome.covered_the_truth);
    return outcome;
}

static void assert_rarely_alarms(struct experiment experiment)
{
    struct outcome outcome = simulate(experiment);

    assert_true(outcome.any_alarm <= COMPARISON_RISK);
    assert_true(outcome.failed_the_gate <= COMPARISON_RISK);
}

TEST(equal_runs_rarely_alarm)
{
    assert_rarely_alarms((struct experiment){100, {1, 1}, {2000, 2000}, {0.3, 0.3}, 0, false});
    assert_rarely_alarms((struct experiment){3, {1, 1}, {2000, 2000}, {0.3, 0.3}, 0, false});
}

TEST(nor_when_one_side_is_much_shorter)
{
    assert_rarely_alarms((struct experiment){100, {1, 1}, {5000, 50}, {0.3, 0.3}, 0, false});
}

TEST(nor_when_periods_vary_widely)
{
    assert_rarely_alarms((struct experiment){30, {1, 1}, {1000, 1000}, {0.3, 0.3}, 0, true});
}

TEST(several_runs_allow_for_a_spread_that_fools_single_ones)
{
    struct experiment unsteady = {10, {1, 1}, {1000, 1000}, {0.3, 0.3}, 0.06, false};

    assert_true(simulate(unsteady).any_alarm > 0.3);
    for (unsigned runs = 2; runs <= 3; runs++) {
        unsteady.runs[SIDE_OLD] = unsteady.runs[SIDE_NEW] = runs;
        assert_rarely_alarms(unsteady);
    }
}

TEST(a_rise_from_30_to_40_percent_in_2000_samples_is_found)
{
    for (unsigned runs = 1; runs <= 3; runs += 2) {
        struct outcome outcome =
            simulate((struct experiment){100, {runs, runs}, {2000, 2000}, {0.3, 0.4}, 0, false});

        assert_true(outcome.found_the_rise >= 0.99);
        assert_true(outcome.covered_the_truth >= 0.95);
    }
}

/* A run's length is normal around its side's, with this relative deviation. */
static double slowdown_rate(unsigned runs, double spread, double growth, double percent_allowed)
{
    uint64_t seed = 2026;
    unsigned failures = 0;

    for (int trial = 0; trial < TRIALS; trial++) {
        struct comparison comparison = {0};

        for (enum side side = 0; side < SIDE_COUNT; side++) {
            for (unsigned run = 0; run < runs; run++) {
                double length =
                    2000 * (side == SIDE_NEW ? growth : 1) * (1 + spread * normal(&seed));
                unsigned samples = (unsigned)(length + sqrt(length) * normal(&seed));

                add_run(&comparison,
                        &(struct experiment){2, {0}, {samples, samples}, {0.3, 0.3}, 0, false},
                        side, &seed);
            }
        }
        assert_int_equal(comparison_finish(&comparison), 0);
        failures += comparison_slowdown(&comparison, percent_allowed) == SLOWDOWN_FOUND;
        comparison_free(&comparison);
    }
    print_message("%u runs a side that vary by %g%%, growth %g: --fail-slower %g fails %.2f%%\n",
                  runs, 100 * spread, growth, percent_allowed, 100.0 * failures / TRIALS);
    return (double)failures / TRIALS;
}

TEST(the_gate_on_cost_rarely_fails_an_equal_program)
{
    assert_true(slowdown_rate(1, 0, 1, 0) <= COMPARISON_RISK);
    assert_true(slowdown_rate(1, 0.05, 1, 0) > 2 * COMPARISON_RISK);
    assert_true(slowdown_rate(3, 0.05, 1, 0) <= COMPARISON_RISK);
    assert_true(slowdown_rate(5, 0.05, 1, 5) <= COMPARISON_RISK);
}

TEST(the_gate_on_cost_fails_a_slower_program_and_no_faster_one)
{
    assert_true(slowdown_rate(1, 0, 1.15, 5) >= 0.95);
    assert_true(slowdown_rate(3, 0.05, 1.25, 5) >= 0.9);
    assert_true(slowdown_rate(3, 0.05, 0.66, 0) == 0);
}

TEST(critical_values_agree_with_the_printed_tables)
{
    static const struct {
        unsigned freedom;
        double risk, t, z;
    } table[] = {{2, 0.05, 4.303, 1.960},
                 {3, 0.05, 3.182, 1.960},
                 {4, 0.01, 4.604, 2.576},
                 {9, 0.001, 4.781, 3.291},
                 {30, 0.05, 2.042, 1.960}};

    for (size_t i = 0; i < ARRAY_COUNT(table); i++) {
        struct runs runs[SIDE_COUNT] = {{.count = 1}, {.count = table[i].freedom + 1}};
        struct critical_values critical = critical_values_for(table[i].risk, runs);

        assert_true(fabs(critical.spread - table[i].t) < 0.001);
        assert_true(fabs(critical.sampling - table[i].z) < 0.001);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_runs_rarely_alarm),
        cmocka_unit_test(nor_when_one_side_is_much_shorter),
        cmocka_unit_test(nor_when_periods_vary_widely),
        cmocka_unit_test(several_runs_allow_for_a_spread_that_fools_single_ones),
        cmocka_unit_test(a_rise_from_30_to_40_percent_in_2000_samples_is_found),
        cmocka_unit_test(the_gate_on_cost_rarely_fails_an_equal_program),
        cmocka_unit_test(the_gate_on_cost_fails_a_slower_program_and_no_faster_one),
        cmocka_unit_test(critical_values_agree_with_the_printed_tables),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
