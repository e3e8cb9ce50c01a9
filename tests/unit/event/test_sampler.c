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
    return fake_teardown(state);
}

static int try_sampler(const char *events, struct sampler_options options)
{
    options.event_lists = &events;
    options.event_list_count = events != NULL;
    spec.system_wide = !spec.tids.count;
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
    expect_fallback("add a pmu node to the device tree");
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
        CASE(doctor_tells_a_dead_interrupt_from_a_dead_pmu),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
