#include "profiler/doctor/arm_cores.h"
#include "profiler/event/arm/pmu.h"
#include "tests/unit/event/fake_kernel.h"

#define CPU(number, implementer, part)                                \
    "processor\t: " #number "\nmodel name\t: ARMv7 Processor rev 0\n" \
    "CPU implementer\t: " #implementer "\nCPU architecture: 7\nCPU part\t: " #part "\n\n"
#define ARM_PAIR(first, second) CPU(0, 0x41, first) CPU(1, 0x41, second)

#define PMU_TYPE 8

static struct event_list list;

static void board(const char *driver, const char *cpuinfo)
{
    fake_remove(PMU_DIRECTORY);
    fake_file("8", PMU_DIRECTORY "/%s/type", driver);
    fake_file("0-1", PMU_DIRECTORY "/%s/cpus", driver);
    fake_file(cpuinfo, "/proc/cpuinfo");
}

static void big_little(void)
{
    fake_hybrid("armv7_cortex_a15", "armv7_cortex_a7");
    fake_file(ARM_PAIR(0xc0f, 0xc0f) CPU(2, 0x41, 0xc07) CPU(3, 0x41, 0xc07), "/proc/cpuinfo");
}

static const struct event *resolved(const char *name)
{
    struct error error;

    event_list_free(&list);
    assert_int_equal(event_list_parse(&list, name, &error), 0);
    return list.events.items;
}

static void assert_opens_as(const char *name, uint32_t type, uint64_t config)
{
    const struct event *event = resolved(name);

    assert_int_equal(event->problem, 0);
    assert_int_equal(event->parts.count, 1);
    assert_int_equal(event->parts.items[0].attr.type, type);
    assert_int_equal(event->parts.items[0].attr.config, config);
}

static void assert_refused(const char *name, const char *reason)
{
    const struct event *event = resolved(name);

    assert_true(event->problem < 0);
    assert_holds(event->reason.message, reason);
}

static void assert_described(int result, const char *part)
{
    struct error description;

    assert_int_equal(arm_pmus_describe(&description), result);
    assert_holds(description.message, part);
}

TEST(codes_pass_unchanged_and_cycles_take_their_own_counter)
{
    board("armv7_cortex_a8", ARM_PAIR(0xc08, 0xc08));
    assert_opens_as("L2_Miss", PERF_TYPE_RAW, 0x44);
    assert_opens_as("armv7_cortex_a8/l2_access/", PERF_TYPE_RAW, 0x43);
    assert_opens_as("r11", PERF_TYPE_RAW, 0x11);
    assert_opens_as("rff", PERF_TYPE_RAW, 0xff);
    assert_int_equal(list.notices.list.count, 0);
    assert_opens_as("cpu_cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    assert_opens_as("instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
    assert_refused("l2d_cache_refill", "the nearest is l2_miss (0x44)");
    assert_refused("bus_cycles", "list --core cortex-a8");
}

TEST(an_unknown_code_is_a_warning_and_a_wide_one_is_refused)
{
    board("armv7_cortex_a5", ARM_PAIR(0xc05, 0xc05));
    assert_opens_as("r68", PERF_TYPE_RAW, 0x68);
    assert_int_equal(list.notices.list.count, 1);
    assert_refused("r111", "would count 0x11");
    assert_refused("cpu/config=0x100000011/", "8-bit");

    board("armv7_krait", CPU(0, 0x51, 0x06f) CPU(1, 0x51, 0x06f));
    assert_opens_as("r10011", PERF_TYPE_RAW, 0x10011);
    assert_refused("r110011", "20-bit");
}

TEST(each_cluster_has_its_own_table)
{
    big_little();
    const struct event *event = resolved("bus_access_rd");
    assert_int_equal(event->parts.count, 2);
    assert_false(event->partial);

    assert_opens_as("ld_retired", 10, 0x06);
    assert_true(list.events.items[0].partial);
    assert_opens_as("r06", 10, 0x06);
    assert_true(list.events.items[0].partial);
    assert_refused("armv7_cortex_a15/ld_retired/", "ld_spec");
    assert_described(0, "CPUs 2-3: cortex-a7, driver armv7_cortex_a7");
}

TEST(generic_events_follow_the_core_and_not_the_driver)
{
    board("armv7_cortex_a7", ARM_PAIR(0xc09, 0xc09));
    assert_opens_as("instructions", PMU_TYPE, 0x68);
    assert_opens_as("L1-dcache-load-misses", PMU_TYPE, 0x03);
    assert_opens_as("cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    assert_refused("LLC-loads", "the cortex-a9 has no such event");
    assert_refused("cycles:u", "cannot tell user from kernel mode");
    assert_described(-EINVAL, "\"arm,cortex-a9-pmu\"");
}

TEST(a_core_without_a_table_keeps_the_kernels_names)
{
    board("armv7_cortex_a7", ARM_PAIR(0xd08, 0xd08));
    fake_file("event=0x08", PMU_DIRECTORY "/armv7_cortex_a7/events/inst_retired");
    fake_file("config:0-7", PMU_DIRECTORY "/armv7_cortex_a7/format/event");
    assert_opens_as("inst_retired", PMU_TYPE, 0x08);
    assert_opens_as("branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
    assert_holds(list.events.items[0].reason.message, "another core's driver");
    assert_described(-EINVAL, "part 0xd08");
}

TEST(one_pmu_over_two_kinds_of_core_trusts_neither_table)
{
    board("armv7_cortex_a15", ARM_PAIR(0xc0f, 0xc07));
    assert_refused("ld_spec", "not known on this CPU");
    assert_described(-EINVAL, "its own pmu node");
}

TEST(without_cpuinfo_the_driver_names_the_core)
{
    board("armv7_cortex_a9", "");
    assert_refused("r08", "inst_renamed");
}

TEST(counters_are_probed_by_anyone_who_may_count)
{
    board("armv7_cortex_a9", ARM_PAIR(0xc09, 0xc09));
    fake.pmu_counters = 5;
    assert_described(0, "5 counters");
    fake_ordinary_user(2);
    assert_described(0, "5 counters");
    fake.refuses_exclude_bits = true;
    assert_described(0, "driver armv7_cortex_a9, which cannot tell user from kernel mode");
}

TEST(other_machines_know_the_names_as_absent)
{
    assert_refused("l1d_cache_refill", "ARMv7");
    assert_opens_as("r1ff", PERF_TYPE_RAW, 0x1ff);
    assert_described(-ENODEV, "");
}

static int free_list(void **state)
{
    (void)state;
    event_list_free(&list);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FAKE_TEST(codes_pass_unchanged_and_cycles_take_their_own_counter),
        FAKE_TEST(an_unknown_code_is_a_warning_and_a_wide_one_is_refused),
        FAKE_TEST(each_cluster_has_its_own_table),
        FAKE_TEST(generic_events_follow_the_core_and_not_the_driver),
        FAKE_TEST(a_core_without_a_table_keeps_the_kernels_names),
        FAKE_TEST(one_pmu_over_two_kinds_of_core_trusts_neither_table),
        FAKE_TEST(without_cpuinfo_the_driver_names_the_core),
        FAKE_TEST(counters_are_probed_by_anyone_who_may_count),
        FAKE_TEST(other_machines_know_the_names_as_absent),
    };

    return cmocka_run_group_tests(tests, NULL, free_list);
}
