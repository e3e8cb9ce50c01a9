/* The sampler's fallbacks and ring sizes, and doctor's checks, on fake machines. */
#include "profiler/doctor/doctor.h"
#include "profiler/source/rings/sampler.h"
#include "tests/unit/event/fake_kernel.h"

#define KB ((size_t)1024)
#define MB (1024 * KB)

static struct target_spec spec;
static struct target *target;
static struct sampler *sampler;
static struct notices notices;
static struct error error;

static int teardown(void **state)
{
    sampler_free(sampler);
    sampler = NULL;
    target_free(target);
    target = NULL;
    notices_free(&notices);
    target_spec_free(&spec);
    spec = (struct target_spec){0};
    return fake_teardown(state);
}

static int try_sampler(const char *events, struct sampler_options options)
{
    options.event_lists = &events;
    options.event_list_count = events != NULL;
    spec.system_wide = !spec.tids.count && !spec.command;
    assert_int_equal(target_open(&spec, &target, &error), 0);
    return sampler_open(&options, target, &notices, &sampler, &error);
}

static const struct perf_event_attr *open_sampler(const char *events,
                                                  struct sampler_options options)
{
    if (try_sampler(events, options))
        fail_msg("%s", error.message);
    return &sampler->events.items[0].attr;
}

static void aim_at_a_thread(void)
{
    fake_file("State:\tR (running)", "/proc/77/status");
    assert_int_equal(vec_push(&spec.tids, 77), 0);
}

static void expect_fallback(const char *cause)
{
    open_sampler(NULL, (struct sampler_options){0});
    assert_string_equal(sampler->events.items[0].name, "cpu-clock");
    assert_holds(notices.list.items[0].text, "sampling cpu-clock instead of cycles");
    assert_holds(notices.list.items[0].text, cause);
}

TEST(the_default_is_cycles_without_a_word)
{
    const struct perf_event_attr *attr = open_sampler(NULL, (struct sampler_options){0});

    assert_string_equal(sampler->events.items[0].name, "cycles");
    assert_true(attr->freq && attr->sample_freq == 999 && attr->sample_stack_user == 65528);
    assert_int_equal(sampler->events.items[1].role, SAMPLER_TRACKING);
    assert_int_equal(notices.list.count, 0);
}

TEST(no_pmu_falls_back)
{
    fake_no_pmu();
    fake_file("vendor,board", "/proc/device-tree/compatible");
    expect_fallback("no hardware PMU; see 'pmcprof doctor'");
}

TEST(a_pmu_without_an_interrupt_falls_back)
{
    fake.lacks_interrupt = true;
    expect_fallback("counts but cannot sample");
}

TEST(too_much_precision_is_named)
{
    assert_int_equal(try_sampler("cycles:pp", (struct sampler_options){0}), -EOPNOTSUPP);
    assert_holds(error.message, "fewer p modifiers");
}

TEST(a_dead_interrupt_falls_back)
{
    fake.interrupt_is_dead = true;
    expect_fallback("interrupt never arrives");
}

TEST(a_dead_pmu_falls_back)
{
    fake.pmu_is_dead = true;
    expect_fallback("a busy loop does not move it");
}

TEST(a_pmu_without_exclude_bits_falls_back_for_an_ordinary_user)
{
    fake.refuses_exclude_bits = true;
    fake_ordinary_user(2);
    aim_at_a_thread();
    expect_fallback("cannot leave out kernel mode");
    assert_holds(notices.list.items[1].text, "user mode only");
}

TEST(a_named_event_is_never_swapped)
{
    fake.lacks_interrupt = fake.predates_format_lost = true;
    assert_int_equal(try_sampler("cycles", (struct sampler_options){0}), -EOPNOTSUPP);
    assert_holds(error.message, "cannot sample cycles: its PMU counts but cannot sample");
    assert_holds(error.message, "pmcprof record -e '{cpu-clock,cycles}:S' -a");
}

TEST(the_rate_is_clamped_aloud)
{
    fake_file("2000", SYSCTL_DIRECTORY "perf_event_max_sample_rate");
    assert_int_equal(
        open_sampler("cycles", (struct sampler_options){.frequency = 9000})->sample_freq, 2000);
    assert_holds(notices.list.items[0].text, "kernel.perf_event_max_sample_rate=9000");
}

TEST(a_clock_period_is_one_that_the_timer_keeps)
{
    const struct perf_event_attr *attr =
        open_sampler("cpu-clock", (struct sampler_options){.period = 100});

    assert_int_equal(attr->sample_period, 10000);
    assert_false(attr->sample_type & PERF_SAMPLE_PERIOD);
    assert_holds(notices.list.items[0].text, "every 10000 nanoseconds");
}

TEST(an_old_kernel_has_no_loss_total)
{
    struct sampler_totals totals;

    fake.predates_format_lost = true;
    open_sampler("cycles", (struct sampler_options){0});
    assert_int_equal(sampler_enable(sampler, &error), 0);
    assert_int_equal(sampler_read_totals(sampler, 0, &totals, &error), 0);
    assert_false(totals.has_lost);
    assert_int_equal(totals.counted, 2000);
}

TEST(each_counter_writes_to_the_ring_of_its_cpu_and_role)
{
    fake_hybrid("cpu_core", "cpu_atom");
    fake_file("0,2-3", "/sys/devices/system/cpu/online");
    open_sampler("r3c", (struct sampler_options){0});
    assert_int_equal(sampler->rings.count, 6);
    assert_int_equal(sampler->events.items[0].ids.count, 3);
    assert_int_equal(fake_find(4, 0x3c, -1, 0)->output, sampler->rings.items[0].fd);
    assert_int_equal(fake_find(10, 0x3c, -1, 3)->output, sampler->rings.items[4].fd);

    const struct fake_counter *tracking = fake_find(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, -1, 2);
    assert_int_equal(tracking->output, sampler->rings.items[3].fd);
    assert_int_equal(fake.counters[tracking->output].attr.wakeup_watermark, 1);
    assert_true(tracking->is_enabled);
    assert_false(fake_find(4, 0x3c, -1, 0)->is_enabled);
}

TEST(rings_halve_until_they_fit)
{
    fake.lockable_bytes = (2 * 516 + 64) * KB;
    assert_int_equal(open_sampler("cycles", (struct sampler_options){0})->sample_stack_user,
                     16 * KB);
    assert_int_equal(sampler->rings.items[0].data_size, 256 * KB);
    assert_holds(notices.list.items[0].text, "smaller ring");
    assert_holds(notices.list.items[0].text, "sudo sysctl kernel.perf_event_mlock_kb=");
    assert_holds(notices.list.items[1].text, "copying only 16384 bytes");
}

TEST(no_locked_memory_at_all_is_explained)
{
    fake.lockable_bytes = 0;
    assert_int_equal(try_sampler("cycles", (struct sampler_options){0}), -EPERM);
    assert_holds(error.message, "locked memory");
}

TEST(a_small_board_gets_modest_rings)
{
    fake_file("MemTotal:  250000 kB", "/proc/meminfo");
    fake_file("0-3", "/sys/devices/system/cpu/online");
    assert_int_equal(open_sampler("cycles", (struct sampler_options){0})->sample_stack_user,
                     32 * KB);
    assert_in_range(fake.locked_bytes, 2 * MB, 9 * MB);
}

TEST(many_cpus_share_a_bounded_total)
{
    fake_file("MemTotal:  1000000000 kB", "/proc/meminfo");
    fake_file("0-127", "/sys/devices/system/cpu/online");
    open_sampler("cycles", (struct sampler_options){.frequency = 10000});
    assert_in_range(fake.locked_bytes, 128 * MB, 300 * MB);
}

TEST(the_limit_is_read_after_the_probe_has_lowered_it)
{
    fake.rate_after_sampling = "4000";
    assert_int_equal(
        open_sampler("instructions", (struct sampler_options){.frequency = 9000})->sample_freq,
        4000);
    assert_holds(notices.list.items[0].text, "sampling at 4000 Hz instead of 9000");
}

TEST(a_limit_that_falls_while_opening_is_followed)
{
    fake.rate_after_mapping = "4000";
    assert_int_equal(
        open_sampler("cpu-clock", (struct sampler_options){.frequency = 9000})->sample_freq, 4000);
    assert_holds(notices.list.items[0].text, "sampling at 4000 Hz instead of 9000");
}

TEST(cycles_get_the_fixed_period_of_each_kind_of_core)
{
    fake_hybrid("cpu_core", "cpu_atom");
    fake_file("4000000", "/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
    fake_file("2000000", "/sys/devices/system/cpu/cpu2/cpufreq/cpuinfo_max_freq");
    assert_false(open_sampler("cycles", (struct sampler_options){.frequency = 1000})->freq);
    assert_int_equal(fake_find(0, UINT64_C(4) << 32, -1, 1)->attr.sample_period, 4000000);
    assert_int_equal(fake_find(0, UINT64_C(10) << 32, -1, 3)->attr.sample_period, 2000000);
    assert_int_equal(sampler->events.items[0].frequency, 1000);
}

TEST(each_event_takes_its_own_rate_and_rare_ones_every_occurrence)
{
    open_sampler("cpu-clock,task-clock/freq=99/,instructions/period=5000/u,cs,page-faults",
                 (struct sampler_options){.frequency = 500});

    const struct sampler_event *events = sampler->events.items;
    assert_true(events[0].attr.freq && events[0].attr.sample_freq == 500);
    assert_true(events[1].attr.freq && events[1].attr.sample_freq == 99);
    assert_true(!events[2].attr.freq && events[2].attr.sample_period == 5000 &&
                events[2].attr.exclude_kernel);
    assert_true(!events[3].attr.freq && events[3].attr.sample_period == 1);
    assert_true(events[4].attr.freq);
}

TEST(a_frequency_for_a_rare_event_alone_is_kept)
{
    assert_true(open_sampler("cs", (struct sampler_options){.frequency = 500})->freq);
}

TEST(a_pmu_on_one_cpu_is_not_the_default)
{
    fake_file("0", PMU_DIRECTORY "/cpu/cpus");
    expect_fallback("counts only on CPUs 0");
}

TEST(a_pmu_on_one_cpu_is_the_default_for_that_cpu)
{
    fake_file("0", PMU_DIRECTORY "/cpu/cpus");
    spec.cpu_list = "0";
    open_sampler(NULL, (struct sampler_options){0});
    assert_string_equal(sampler->events.items[0].name, "cycles");
    assert_int_equal(notices.list.count, 0);
}

TEST(a_threads_time_is_split_into_running_waiting_and_uncovered)
{
    struct sampler_totals totals;

    fake_file("0", PMU_DIRECTORY "/cpu/cpus");
    aim_at_a_thread();
    open_sampler("instructions", (struct sampler_options){0});
    for (int fd = 0; fd < fake.next_fd; fd++)
        fake.counters[fd].reading =
            (struct reading){.enabled = 100, .running = fake.counters[fd].cpu ? 40 : 60};
    fake_find(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 77, 0)->reading.running = 30;
    assert_int_equal(sampler_read_totals(sampler, 0, &totals, &error), 0);
    assert_true(totals.times.running == 30 && totals.times.enabled == 60 &&
                totals.times.uncovered == 40);

    /* Some kernels leave time on other CPUs out of `enabled`. */
    fake_find(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 77, 0)->reading =
        (struct reading){.enabled = 65, .running = 60};
    assert_int_equal(sampler_read_totals(sampler, 0, &totals, &error), 0);
    assert_true(totals.times.enabled == 60 && totals.times.uncovered == 40);

    /* A pause stops the dummies that time this, but not the tracking. */
    assert_int_equal(sampler_enable(sampler, &error), 0);
    sampler_pause(sampler);
    for (int fd = 0; fd < fake.next_fd; fd++)
        if (fake.counters[fd].is_open && fake.counters[fd].tid == 77)
            assert_int_equal(fake.counters[fd].is_enabled, fake.counters[fd].attr.mmap);
}

TEST(the_most_precise_level_that_opens_is_taken)
{
    assert_int_equal(open_sampler("cycles:P", (struct sampler_options){0})->precise_ip, 1);
}

static void describe_ibs(void)
{
    fake.has_ibs = true;
    fake_file("11", PMU_DIRECTORY "/ibs_op/type");
    aim_at_a_thread();
}

TEST(ibs_needs_the_right_to_see_the_kernel)
{
    describe_ibs();
    fake_ordinary_user(2);
    assert_int_equal(try_sampler("cycles:p", (struct sampler_options){0}), -EACCES);
    assert_holds(error.message, "perf_event_paranoid=1");
}

TEST(ibs_on_an_old_kernel_needs_whole_cpus)
{
    describe_ibs();
    fake.ibs_needs_whole_cpus = true;
    assert_int_equal(try_sampler("cycles:p", (struct sampler_options){0}), -EOPNOTSUPP);
    assert_holds(error.message, "with -a");
}

TEST(off_cpu_names_the_kernel_that_it_needs)
{
    fake.predates_switch_records = true;
    assert_int_equal(try_sampler("cpu-clock", (struct sampler_options){.off_cpu = true}),
                     -EOPNOTSUPP);
    assert_holds(error.message, "Linux 4.3");
}

TEST(sampling_names_the_kernel_that_it_needs)
{
    fake.predates_clockid = true;
    assert_int_equal(try_sampler(NULL, (struct sampler_options){0}), -EOPNOTSUPP);
    assert_holds(error.message, "Linux 4.1");
}

TEST(a_kernel_that_hides_preemption_is_named)
{
    fake_file("4.14.78-imx", SYSCTL_DIRECTORY "osrelease");
    open_sampler("cpu-clock", (struct sampler_options){.off_cpu = true});
    assert_holds(notices.list.items[0].text, "Linux 4.17");
}

TEST(a_users_8_mb_on_four_cpus_cut_the_copy_aloud)
{
    fake_file("0-3", "/sys/devices/system/cpu/online");
    fake.lockable_bytes = 8 * MB + 516 * KB * 4;
    open_sampler("cycles", (struct sampler_options){0});
    assert_holds(notices.list.items[0].text, "perf_event_mlock_kb=");
    assert_holds(notices.list.items[1].text, "copying only 32768 bytes");
}

TEST(a_users_8_mb_on_sixteen_cpus_shorten_the_rings_aloud)
{
    fake_file("0-15", "/sys/devices/system/cpu/online");
    fake.lockable_bytes = 8 * MB + 516 * KB * 16;
    open_sampler("cycles", (struct sampler_options){0});
    assert_holds(notices.list.items[2].text, "holds only 15 ms");
}

TEST(a_users_8_mb_on_two_cpus_are_enough)
{
    fake.lockable_bytes = 8 * MB + 516 * KB * 2;
    assert_int_equal(open_sampler("cycles", (struct sampler_options){0})->sample_stack_user, 65528);
    assert_int_equal(notices.list.count, 0);
}

/* Of each CPU's two counters of instructions, exactly the expected one is on. */
static void expect_chains(bool are_taken)
{
    unsigned count = 0;

    for (int fd = 0; fd < fake.next_fd; fd++) {
        struct fake_counter *counter = &fake.counters[fd];

        if (!counter->is_open || !counter->attr.sample_stack_user)
            continue;
        assert_int_equal(counter->is_enabled, counter->attr.exclude_callchain_user != are_taken);
        counter->reading = counter->attr.exclude_callchain_user
                               ? (struct reading){.value = 7, .enabled = 70, .running = 35}
                               : (struct reading){.value = 3, .enabled = 30, .running = 15};
        count++;
    }
    assert_int_equal(count, 4);
}

TEST(standby_counters_take_over_and_their_totals_add_up)
{
    struct sampler_totals totals;

    spec.command = (char *[]){"true", NULL};
    spec.delay = 1;
    open_sampler("instructions", (struct sampler_options){.period = 1000000});
    assert_int_equal(sampler_enable(sampler, &error), 0);
    expect_chains(true);
    assert_int_equal(sampler_take_chains(sampler, false, &error), 0);
    expect_chains(false);

    sampler_pause(sampler);
    assert_int_equal(sampler_take_chains(sampler, true, &error), 0);
    for (int fd = 0; fd < fake.next_fd; fd++)
        assert_false(fake.counters[fd].is_open && fake.counters[fd].is_enabled &&
                     fake.counters[fd].attr.sample_stack_user);
    assert_int_equal(sampler_enable(sampler, &error), 0);
    expect_chains(true);

    assert_int_equal(sampler_read_totals(sampler, 0, &totals, &error), 0);
    assert_true(totals.counted == 20 && totals.times.enabled == 100 && totals.times.running == 100);
}

TEST(all_rings_at_their_watermark_fit_the_reader)
{
    open_sampler("cycles", (struct sampler_options){.frequency = 10000, .burst_bytes = 1 * MB});
    assert_int_equal(sampler->rings.items[0].data_size, 32 * MB);
    assert_int_equal(fake.counters[sampler->rings.items[0].fd].attr.wakeup_watermark, MB / 2);
}

TEST(a_read_group_samples_only_its_first_event)
{
    fake.lacks_interrupt = true;
    open_sampler("{cpu-clock,cycles,instructions}:uS", (struct sampler_options){0});

    const struct sampler_event *events = sampler->events.items;
    assert_string_equal(events[1].name, "cycles:u");
    assert_true(events[0].attr.sample_type & PERF_SAMPLE_READ);
    assert_true(events[2].role == SAMPLER_READ && !events[2].attr.sample_period);
    assert_int_equal(sampler_event_of(sampler, events[2].ids.items[1]), 2);
}

static struct check run_check(const char *name)
{
    struct check check = {0};

    for (size_t i = 0; doctor_run(i, &check) && strcmp(check.name, name) != 0; i++) {
    }
    assert_string_equal(check.name, name);
    return check;
}

TEST(doctor_tells_a_dead_interrupt_from_a_dead_pmu)
{
    assert_int_equal(run_check("hardware-sampling").status, CHECK_OK);
    fake.interrupt_is_dead = true;
    assert_int_equal(run_check("hardware-counting").status, CHECK_OK);
    assert_int_equal(run_check("hardware-sampling").status, CHECK_LIMITED);
    fake.pmu_is_dead = true;
    assert_int_equal(run_check("hardware-counting").status, CHECK_LIMITED);
    assert_int_equal(run_check("software-sampling").status, CHECK_OK);
    fake_ordinary_user(3);
    assert_int_equal(run_check("access").status, CHECK_FAILED);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, fake_setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_default_is_cycles_without_a_word),
        CASE(no_pmu_falls_back),
        CASE(a_pmu_without_an_interrupt_falls_back),
        CASE(too_much_precision_is_named),
        CASE(a_dead_interrupt_falls_back),
        CASE(a_dead_pmu_falls_back),
        CASE(a_pmu_without_exclude_bits_falls_back_for_an_ordinary_user),
        CASE(a_named_event_is_never_swapped),
        CASE(the_rate_is_clamped_aloud),
        CASE(a_clock_period_is_one_that_the_timer_keeps),
        CASE(an_old_kernel_has_no_loss_total),
        CASE(each_counter_writes_to_the_ring_of_its_cpu_and_role),
        CASE(rings_halve_until_they_fit),
        CASE(no_locked_memory_at_all_is_explained),
        CASE(a_small_board_gets_modest_rings),
        CASE(many_cpus_share_a_bounded_total),
        CASE(the_limit_is_read_after_the_probe_has_lowered_it),
        CASE(a_limit_that_falls_while_opening_is_followed),
        CASE(cycles_get_the_fixed_period_of_each_kind_of_core),
        CASE(each_event_takes_its_own_rate_and_rare_ones_every_occurrence),
        CASE(a_frequency_for_a_rare_event_alone_is_kept),
        CASE(a_pmu_on_one_cpu_is_not_the_default),
        CASE(a_pmu_on_one_cpu_is_the_default_for_that_cpu),
        CASE(a_threads_time_is_split_into_running_waiting_and_uncovered),
        CASE(the_most_precise_level_that_opens_is_taken),
        CASE(ibs_needs_the_right_to_see_the_kernel),
        CASE(ibs_on_an_old_kernel_needs_whole_cpus),
        CASE(off_cpu_names_the_kernel_that_it_needs),
        CASE(sampling_names_the_kernel_that_it_needs),
        CASE(a_kernel_that_hides_preemption_is_named),
        CASE(a_users_8_mb_on_four_cpus_cut_the_copy_aloud),
        CASE(a_users_8_mb_on_sixteen_cpus_shorten_the_rings_aloud),
        CASE(a_users_8_mb_on_two_cpus_are_enough),
        CASE(standby_counters_take_over_and_their_totals_add_up),
        CASE(all_rings_at_their_watermark_fit_the_reader),
        CASE(a_read_group_samples_only_its_first_event),
        CASE(doctor_tells_a_dead_interrupt_from_a_dead_pmu),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
