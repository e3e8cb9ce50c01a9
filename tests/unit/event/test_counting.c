/* Scaling, statuses and reasons, on machines that the tests cannot have for real. */
#include "profiler/count/counting.h"
#include "tests/unit/event/fake_kernel.h"

#define MS UINT64_C(1000000)
#define CYCLES PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES
#define INSTRUCTIONS PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS
#define CYCLES_ON(type) PERF_TYPE_HARDWARE, (uint64_t)(type) << 32
#define DUMMY PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY
#define TID 77

static const int32_t tid = TID;
static struct counting counting;
static struct counting_split split;
static struct counts counts;

static int teardown(void **state)
{
    counting_free(&counting);
    counting = (struct counting){0};
    split = (struct counting_split){0};
    vec_free(&counts.rows);
    return fake_teardown(state);
}

static int open_on(const char *events, struct scope scope)
{
    struct event_list list = {0};
    struct error error;

    cpus_online(&scope.cpus);
    assert_int_equal(event_list_parse(&list, events, &error), 0);
    counting = counting_of(&list, split);
    int result = counting_open(&counting, &scope, &error);
    return result ? result : counting_start(&counting, &error);
}

static void count_thread(const char *events)
{
    assert_int_equal(open_on(events, (struct scope){.tids = &tid, .tid_count = 1}), 0);
}

static void count_cpus(const char *events)
{
    assert_int_equal(open_on(events, (struct scope){.whole_cpus = true}), 0);
}

/* An empty reason must be empty; any other must be a part of it. */
static uint64_t expect(size_t row, enum pmc_status status, const char *reason)
{
    struct verdict verdict;
    struct error error;

    assert_int_equal(counting_read(&counting, &counts, &error), 0);
    assert_in_range(row, 0, counts.rows.count - 1);
    counting_judge(&counting, &counts.rows.items[row], &verdict);
    assert_string_equal(status_name(verdict.status), status_name(status));
    assert_int_equal(verdict.has_value, status <= PMC_IDLE);
    assert_holds(verdict.reason.message, reason);
    if (!*reason)
        assert_string_equal(verdict.reason.message, "");
    return verdict.value;
}

static void set(struct fake_counter *counter, uint64_t value, uint64_t enabled_ms,
                uint64_t running_ms)
{
    counter->reading = (struct reading){value, enabled_ms * MS, running_ms * MS, 0};
}

TEST(multiplexed_counts_are_scaled_and_marked)
{
    count_thread("cycles,instructions,page-faults");
    set(fake_find(CYCLES, TID, -1), 2601559205, 2000, 1000);
    assert_int_equal(
        expect(0, PMC_SCALED, "shared the PMU with 1 other event; ran 50% of the time"),
        5203118410);
    assert_int_equal(expect(1, PMC_COUNTED, ""), 1000);
}

TEST(scaling_does_not_overflow)
{
    struct reading day = {UINT64_C(1) << 48, 86400000 * MS, 21600000 * MS, 0};

    assert_int_equal(reading_estimate(&day), UINT64_C(1) << 50);
    assert_int_equal(reading_estimate(&(struct reading){UINT64_MAX, 2, 1, 0}), UINT64_MAX);
    assert_int_equal(reading_estimate(&(struct reading){UINT64_MAX - 1, 2, 2, 0}), UINT64_MAX - 1);
}

TEST(every_zero_has_a_reason)
{
    count_thread("cycles,r99,page-faults");
    set(fake_find(CYCLES, TID, -1), 0, 0, 0);
    expect(0, PMC_IDLE, "if the work is in other threads");
    set(fake_find(CYCLES, TID, -1), 0, 10, 0);
    expect(0, PMC_NOT_SCHEDULED, "never came");
    set(fake_find(CYCLES, TID, -1), 0, 10, 10);
    expect(0, PMC_UNSUPPORTED, "accepts the event but never counts it");
    set(fake_find(CYCLES, TID, -1), 0, 10, 5);
    expect(0, PMC_UNSUPPORTED, "accepts the event but never counts it");
    set(fake_find(PERF_TYPE_RAW, 0x99, TID, -1), 0, 10, 5);
    expect(1, PMC_SCALED, "did not happen during its turns");
    set(fake_find(PERF_TYPE_RAW, 0x99, TID, -1), 0, 10, 10);
    expect(1, PMC_COUNTED, "or this core does not implement it");
    fake_find(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, TID, -1)->reading =
        (struct reading){0, 900, 900, 0};
    expect(2, PMC_COUNTED, "under a millisecond");
}

TEST(a_group_runs_under_its_leader)
{
    count_thread("{cycles,instructions},branches");
    const struct fake_counter *leader = fake_find(CYCLES, TID, -1);

    assert_int_equal(fake_find(INSTRUCTIONS, TID, -1)->leader, leader - fake.counters);
    assert_int_equal(
        fake_find(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, TID, -1)->leader, -1);
    fake_file("1", SYSCTL_DIRECTORY "nmi_watchdog");
    set(fake_find(CYCLES, TID, -1), 0, 10, 0);
    expect(0, PMC_NOT_SCHEDULED, "split the group; 'sudo sysctl kernel.nmi_watchdog=0'");
}

TEST(a_group_too_large_costs_only_the_excess)
{
    count_thread("{r1,r2,r3,r4,r5},r6");
    set(fake_find(PERF_TYPE_RAW, 4, TID, -1), 7, 1, 1);
    assert_int_equal(expect(3, PMC_COUNTED, ""), 7);
    expect(4, PMC_UNSUPPORTED, "its group is too large");
    expect(5, PMC_COUNTED, "");
}

TEST(a_missing_event_costs_the_others_nothing)
{
    fake.lacking_type = PERF_TYPE_HARDWARE;
    fake.lacking_config = PERF_COUNT_HW_BUS_CYCLES;
    count_thread("{bus-cycles,cycles}");
    expect(0, PMC_UNSUPPORTED, "this CPU's PMU does not have the event");
    expect(1, PMC_COUNTED, "");
}

TEST(precision_does_not_concern_a_count)
{
    count_thread("cycles:pp");
    assert_int_equal(expect(0, PMC_COUNTED, ""), 1000);
}

TEST(a_clock_says_that_it_ignores_modes)
{
    count_thread("task-clock:u,task-clock");
    expect(0, PMC_COUNTED, "both user and kernel mode");
    expect(1, PMC_COUNTED, "");
}

TEST(a_missing_pmu_is_named_for_what_it_is)
{
    fake_no_pmu();
    fake_file("flags\t\t: fpu hypervisor", "/proc/cpuinfo");
    fake_ordinary_user(2); /* whose EACCES comes first, and hides the ENOENT */
    count_thread("cycles,cpu/event=1/,task-clock");
    expect(0, PMC_UNSUPPORTED, "this virtual machine has no hardware PMU");
    expect(1, PMC_UNSUPPORTED, "this virtual machine has no hardware PMU");
    expect(2, PMC_COUNTED, "");
}

TEST(an_ordinary_user_gets_user_mode_and_is_told)
{
    fake_ordinary_user(2);
    count_thread("cycles,cycles:k,context-switches,cs:u,instructions:u");
    assert_true(fake_find(CYCLES, TID, -1)->attr.exclude_kernel);
    expect(0, PMC_COUNTED, "user mode only");
    expect(1, PMC_DENIED, "sudo sysctl kernel.perf_event_paranoid=1");
    expect(2, PMC_DENIED, "happens only in kernel mode");
    expect(3, PMC_UNSUPPORTED, "would read 0");
    expect(4, PMC_COUNTED, "");
    assert_int_equal(counting.events.notices.list.count, 1);
}

TEST(debian_bans_even_cap_perfmon)
{
    fake_ordinary_user(3);
    fake_file("CapEff:\t0000004000000000\nSeccomp:\t2", "/proc/self/status");
    count_thread("cycles,cs");
    expect(0, PMC_DENIED, "is 3 (Debian's default)");
    expect(1, PMC_DENIED, "sudo sysctl kernel.perf_event_paranoid=2");
}

TEST(root_in_a_user_namespace_is_an_ordinary_user)
{
    fake_ordinary_user(4);
    fake_file("CapEff:\t000001ffffffffff\nSeccomp:\t0", "/proc/self/status");
    fake_file("0 1000 1", "/proc/self/uid_map");
    count_thread("cycles");
    expect(0, PMC_DENIED, "is 4 (Ubuntu's default)");
}

TEST(a_refusal_of_root_is_a_security_module)
{
    fake.refuses_all = EACCES;
    count_thread("cycles");
    expect(0, PMC_DENIED, "security module");
}

TEST(a_kernel_without_the_call_is_named)
{
    fake.refuses_all = ENOSYS;
    count_thread("cycles");
    expect(0, PMC_UNSUPPORTED, "CONFIG_PERF_EVENTS");
}

TEST(another_users_process_is_denied)
{
    fake_ordinary_user(2);
    fake.foreign_pid = TID;
    assert_int_equal(open_on("cycles", (struct scope){.tids = &tid, .tid_count = 1}), -EACCES);
    expect(0, PMC_DENIED, "no right to observe process 77");
}

TEST(whole_cpus_need_level_0)
{
    fake_ordinary_user(1);
    count_cpus("cycles");
    expect(0, PMC_DENIED, "sudo sysctl kernel.perf_event_paranoid=0");
}

TEST(a_pmu_without_exclude_bits_counts_both_modes_for_root)
{
    fake.refuses_exclude_bits = true;
    count_thread("cycles,instructions:u");
    expect(0, PMC_COUNTED, "");
    expect(1, PMC_COUNTED, "includes both user and kernel mode");
}

TEST(a_pmu_without_exclude_bits_is_denied_to_others)
{
    fake.refuses_exclude_bits = true;
    fake_ordinary_user(2);
    count_thread("cycles,L1-dcache-loads,instructions:u");
    for (size_t row = 0; row < 3; row++)
        expect(row, PMC_DENIED, "cannot leave out kernel mode");
}

TEST(offline_cpus_are_skipped)
{
    fake_file("0,2,5", "/sys/devices/system/cpu/online");
    split.per_cpu = true;
    count_cpus("cycles,instructions");
    set(fake_find(INSTRUCTIONS, -1, 5), 30, 10, 5);
    assert_int_equal(expect(5, PMC_SCALED, "50%"), 60);
    assert_int_equal(counts.rows.count, 6);
    assert_int_equal(counts.rows.items[1].cpu, 2);
    assert_int_equal(counts.rows.items[5].cpu, 5);
}

TEST(a_thread_per_cpu_is_not_scaled_for_time_elsewhere)
{
    split.per_cpu = true;
    count_thread("cycles");
    for (int cpu = 0; cpu < 2; cpu++)
        set(fake_find(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, TID, cpu), 0, 100, 50);
    set(fake_find(CYCLES, TID, 0), 500, 100, 50);
    set(fake_find(CYCLES, TID, 1), 250, 100, 25);
    assert_int_equal(expect(0, PMC_COUNTED, ""), 500);
    assert_int_equal(expect(1, PMC_SCALED, "50%"), 500);

    /* The dummy's clock may disagree with the event's; that is no multiplexing. */
    set(fake_find(CYCLES, TID, 0), 600, 100, 60);
    set(fake_find(CYCLES, TID, 1), 400, 100, 40);
    assert_int_equal(expect(1, PMC_COUNTED, ""), 400);
}

TEST(hybrid_counts_are_summed_and_not_scaled)
{
    fake_hybrid("cpu_core", "cpu_atom");
    count_thread("cycles");
    set(fake_find(CYCLES_ON(4), TID, -1), 300, 100, 75);
    set(fake_find(CYCLES_ON(10), TID, -1), 50, 100, 25);
    assert_int_equal(expect(0, PMC_COUNTED, ""), 350);

    set(fake_find(CYCLES_ON(4), TID, -1), 100, 100, 25);
    assert_int_equal(expect(0, PMC_SCALED, "50%"), 300);
}

TEST(big_little_takes_a_counter_for_each_cpu)
{
    fake_hybrid("armv8_cortex_a72", "armv8_cortex_a53");
    count_thread("{cycles,instructions}");
    for (int cpu = 0; cpu < 4; cpu++) {
        set(fake_find(CYCLES, TID, cpu), 10, 100, 25);
        assert_int_equal(fake_find(INSTRUCTIONS, TID, cpu)->leader,
                         fake_find(CYCLES, TID, cpu) - fake.counters);
    }
    assert_int_equal(expect(0, PMC_COUNTED, ""), 40);
}

TEST(an_event_of_one_kind_of_core_says_so)
{
    fake_hybrid("cpu_core", "cpu_atom");
    fake.lacking_type = PERF_TYPE_HARDWARE;
    fake.lacking_config = UINT64_C(10) << 32;
    count_thread("cycles");
    set(fake_find(CYCLES_ON(4), TID, -1), 300, 100, 75);
    /* The dummies' clock may disagree with the event's; that is no multiplexing. */
    set(fake_find(DUMMY, TID, -1), 0, 120, 120);
    set(fake_find(DUMMY, TID, 0), 0, 120, 70);
    set(fake_find(DUMMY, TID, 1), 0, 120, 25);
    assert_int_equal(expect(0, PMC_COUNTED, "counts only on CPUs 0-1"), 300);

    /* It is scaled for its turns on those CPUs, and not for the time on the others. */
    set(fake_find(CYCLES_ON(4), TID, -1), 100, 100, 25);
    assert_int_equal(expect(0, PMC_SCALED, "33%"), 300);

    set(fake_find(CYCLES_ON(4), TID, -1), 0, 100, 0);
    set(fake_find(DUMMY, TID, 0), 0, 100, 0);
    set(fake_find(DUMMY, TID, 1), 0, 100, 0);
    expect(0, PMC_NOT_SCHEDULED, "taskset");
}

TEST(a_pmu_on_one_cpu_is_opened_only_there)
{
    fake_file("0", PMU_DIRECTORY "/cpu/cpus");
    count_cpus("cycles,r11");
    assert_int_equal(fake_open_count(), 2);
    expect(0, PMC_COUNTED, "counts only on CPUs 0");
}

TEST(a_big_little_group_shares_each_cpu_whatever_its_members)
{
    fake_hybrid("armv8_cortex_a72", "armv8_cortex_a53");
    count_thread("{task-clock,cycles,r11}");
    for (int cpu = 0; cpu < 4; cpu++) {
        int leader = (int)(fake_find(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, TID, cpu) -
                           fake.counters);

        assert_int_equal(fake_find(CYCLES, TID, cpu)->leader, leader);
        assert_int_equal(fake_find(cpu < 2 ? 8 : 10, 0x11, TID, cpu)->leader, leader);
    }
}

TEST(an_old_big_little_kernel_gets_its_cpus_from_their_parts)
{
    fake_hybrid("armv7_cortex_a7", "armv7_cortex_a15");
    fake_remove(PMU_DIRECTORY "/armv7_cortex_a7/cpus");
    fake_remove(PMU_DIRECTORY "/armv7_cortex_a15/cpus");
    fake_file("0-1", "/sys/devices/system/cpu/online");
    fake_file("processor: 0\nCPU implementer: 0x41\nCPU part: 0xc07\n"
              "processor: 1\nCPU implementer: 0x41\nCPU part: 0xc0f\n",
              "/proc/cpuinfo");
    count_cpus("cycles,ld_retired");
    assert_int_equal(fake_open_count(), 3);
    assert_int_equal(expect(0, PMC_COUNTED, ""), 2000);
    expect(1, PMC_COUNTED, "counts only on CPUs 0");
}

TEST(topdown_names_its_leader)
{
    fake_file("config:0-7", PMU_DIRECTORY "/cpu/format/event");
    fake_file("config:8-15", PMU_DIRECTORY "/cpu/format/umask");
    fake_file("event=0,umask=4", PMU_DIRECTORY "/cpu/events/slots");
    fake_file("event=0,umask=0x80", PMU_DIRECTORY "/cpu/events/topdown-retiring");
    count_thread("topdown-retiring,{slots,topdown-retiring}");
    expect(0, PMC_UNSUPPORTED, "pmcprof stat -e '{slots,topdown-retiring}'");
    expect(2, PMC_COUNTED, "");
}

TEST(each_cpu_of_a_hybrid_machine_is_counted_once)
{
    fake_hybrid("cpu_core", "cpu_atom");
    count_cpus("cycles");
    assert_int_equal(fake_open_count(), 4);
    assert_int_equal(expect(0, PMC_COUNTED, ""), 4000);
}

static void describe_uncore(void)
{
    fake_file("20", PMU_DIRECTORY "/imc/type");
    fake_file("1", PMU_DIRECTORY "/imc/cpumask");
}

TEST(an_uncore_pmu_is_counted_once)
{
    describe_uncore();
    split.per_cpu = true;
    count_cpus("imc/config=1/,cycles");
    expect(0, PMC_UNSUPPORTED, "not read on this CPU");
    assert_int_equal(expect(1, PMC_COUNTED, ""), 1000);
}

TEST(an_uncore_pmu_cannot_follow_a_thread)
{
    describe_uncore();
    count_thread("imc/config=1/");
    expect(0, PMC_UNSUPPORTED, "with -a");
}

TEST(ratios_pair_events_of_the_same_modes)
{
    struct ratio ratio;

    count_thread("cycles,cycles:u,instructions:u,branch-misses,LLC-load-misses,LLC-loads");
    assert_true(count_find_ratio(&counting.events, 2, &ratio));
    assert_int_equal(ratio.denominator, 1);
    assert_false(count_find_ratio(&counting.events, 3, &ratio));
    assert_true(count_find_ratio(&counting.events, 4, &ratio));
    assert_true(ratio.denominator == 5 && ratio.is_rate);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, fake_setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(multiplexed_counts_are_scaled_and_marked),
        CASE(scaling_does_not_overflow),
        CASE(every_zero_has_a_reason),
        CASE(a_group_runs_under_its_leader),
        CASE(a_group_too_large_costs_only_the_excess),
        CASE(a_missing_event_costs_the_others_nothing),
        CASE(precision_does_not_concern_a_count),
        CASE(a_clock_says_that_it_ignores_modes),
        CASE(a_missing_pmu_is_named_for_what_it_is),
        CASE(an_ordinary_user_gets_user_mode_and_is_told),
        CASE(debian_bans_even_cap_perfmon),
        CASE(root_in_a_user_namespace_is_an_ordinary_user),
        CASE(a_refusal_of_root_is_a_security_module),
        CASE(a_kernel_without_the_call_is_named),
        CASE(another_users_process_is_denied),
        CASE(whole_cpus_need_level_0),
        CASE(a_pmu_without_exclude_bits_counts_both_modes_for_root),
        CASE(a_pmu_without_exclude_bits_is_denied_to_others),
        CASE(offline_cpus_are_skipped),
        CASE(a_thread_per_cpu_is_not_scaled_for_time_elsewhere),
        CASE(hybrid_counts_are_summed_and_not_scaled),
        CASE(big_little_takes_a_counter_for_each_cpu),
        CASE(an_event_of_one_kind_of_core_says_so),
        CASE(a_pmu_on_one_cpu_is_opened_only_there),
        CASE(a_big_little_group_shares_each_cpu_whatever_its_members),
        CASE(an_old_big_little_kernel_gets_its_cpus_from_their_parts),
        CASE(topdown_names_its_leader),
        CASE(each_cpu_of_a_hybrid_machine_is_counted_once),
        CASE(an_uncore_pmu_is_counted_once),
        CASE(an_uncore_pmu_cannot_follow_a_thread),
        CASE(ratios_pair_events_of_the_same_modes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
