#include "profiler/doctor/event_listing.h"
#include "tests/unit/event/fake_kernel.h"

static struct event_list list;

static const struct event *parse(const char *text)
{
    struct error error;

    event_list_free(&list);
    if (event_list_parse(&list, text, &error))
        fail_msg("%s: %s", text, error.message);
    return list.events.items;
}

static const struct perf_event_attr *attr_of(const char *text)
{
    const struct event *event = parse(text);

    assert_int_equal(event->parts.count, 1);
    return &event->parts.items[0].attr;
}

static void expect_code(const char *text, uint32_t type, uint64_t config)
{
    const struct perf_event_attr *attr = attr_of(text);

    assert_int_equal(attr->type, type);
    assert_int_equal(attr->config, config);
}

static void expect_error(const char *text, const char *message)
{
    struct error error;

    event_list_free(&list);
    assert_int_equal(event_list_parse(&list, text, &error), -EINVAL);
    assert_holds(error.message, message);
}

static void describe_core_pmu(void)
{
    fake_file("config:0-7,32-35", PMU_DIRECTORY "/cpu/format/event");
    fake_file("config:8-15", PMU_DIRECTORY "/cpu/format/umask");
    fake_file("config:18", PMU_DIRECTORY "/cpu/format/edge");
    fake_file("config1:0-15", PMU_DIRECTORY "/cpu/format/ldlat");
    fake_file("event=0xcd,umask=0x1,ldlat=3", PMU_DIRECTORY "/cpu/events/mem-loads");
}

TEST(generic_names_in_any_case)
{
    expect_code("cycles", PERF_TYPE_HARDWARE, 0);
    expect_code("CPU-Cycles", PERF_TYPE_HARDWARE, 0);
    expect_code("ref-cycles", PERF_TYPE_HARDWARE, 9);
    expect_code("cs", PERF_TYPE_SOFTWARE, 3);
    expect_code("l1-DCACHE-load-misses", PERF_TYPE_HW_CACHE, 0x10000);
    expect_code("L1-dcache-misses", PERF_TYPE_HW_CACHE, 0x10000);
    expect_code("branch-misses", PERF_TYPE_HARDWARE, 5);
    expect_code("LLC-stores", PERF_TYPE_HW_CACHE, 0x00102);
    expect_code("dTLB-prefetch-misses", PERF_TYPE_HW_CACHE, 0x10203);
    assert_string_equal(parse("task-clock")->unit, "nanoseconds");
}

TEST(raw_codes_are_unchanged)
{
    expect_code("r11", PERF_TYPE_RAW, 0x11);
    expect_code("R0x1A8", PERF_TYPE_RAW, 0x1a8);
    expect_code("rffffffffffffffff", PERF_TYPE_RAW, UINT64_MAX);
    expect_error("r1ffffffffffffffff", "wider than 64 bits");
}

TEST(modifiers_set_only_the_bits_they_mean)
{
    const struct perf_event_attr *attr = attr_of("cycles");

    assert_false(attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
                 attr->exclude_guest);
    attr = attr_of("cycles:u");
    assert_true(!attr->exclude_user && attr->exclude_kernel);
    attr = attr_of("r11:Kpp");
    assert_true(attr->exclude_user && !attr->exclude_kernel && attr->precise_ip == 2);
    attr = attr_of("cycles:p");
    assert_true(!attr->exclude_user && !attr->exclude_kernel && attr->precise_ip == 1);
    expect_error("cycles:pppp", "ppp is the most");
    expect_error("cycles:x", "'x' is not a modifier of cycles");
}

TEST(capital_modifiers_mean_what_they_do_in_perf)
{
    const struct perf_event_attr *attr = attr_of("page-faults:H");

    assert_true(attr->exclude_guest && !attr->exclude_user && !attr->exclude_kernel);
    attr = attr_of("cycles:Gu");
    assert_true(attr->exclude_host && !attr->exclude_guest && attr->exclude_kernel);
    assert_true(attr_of("cycles:h")->exclude_user);
    assert_true(parse("cycles:P")->most_precise);
    assert_holds(parse("page-faults:G")->reason.message, "only a hardware event");

    const struct event *group = parse("{cycles:S,instructions:u},{branches,r11/period=5/}:Sk,cs");
    assert_true(group[0].reads_group && group[1].reads_group && !group[4].reads_group);
    assert_string_equal(group[0].name, "cycles");
    assert_string_equal(group[2].name, "branches:k");
    assert_string_equal(group[3].name, "r11/period=5/k");
}

TEST(any_event_takes_a_period_or_a_frequency)
{
    describe_core_pmu();
    assert_int_equal(parse("cpu-clock/freq=99/")->frequency, 99);
    assert_int_equal(parse("cpu/event=0x3c,period=0x100,umask=1/")->period, 256);
    expect_code("cpu/event=0x3c,period=0x100,umask=1/", 4, 0x13c);
    expect_code("cpu/instructions,period=9/u", PERF_TYPE_HARDWARE, 1);
    expect_error("cycles/period=0/", "above 0");
    expect_error("cycles/period=1k/", "whole number");
    expect_error("cycles/period=1,freq=2/", "two rates");
    expect_error("cycles/frequency=2/", "only period= or freq=");
    expect_error("cpu/period=1/", "names no event");
    expect_error("cyclez/period=1/", "did you mean 'cycles'");
    expect_error("cycles/period=1/u/", "second slash");
}

TEST(terms_fill_their_bits)
{
    describe_core_pmu();
    expect_code("cpu/event=0x3c/", 4, 0x3c);
    expect_code("CPU/Event=0x1c0,umask=2,edge/", 4, 0x1000402c0);
    expect_code("cpu/config=0x1234/u", 4, 0x1234);
    assert_true(attr_of("cpu/event=1/:u")->exclude_kernel);
    expect_error("cpu/umask=256/", "only 8 bits");
    expect_error("cpu/evnt=1/", "its fields are edge, event, ldlat, umask");
    expect_error("cpu/event=-1/", "takes a number");
    expect_error("cpu/event=1,name=x/", "no field or event 'name'");
    expect_error("cpu/event=1", "incomplete");
    expect_error("gpu/event=1/", "this machine has cpu");
}

TEST(aliases_work_bare_and_with_overrides)
{
    describe_core_pmu();
    expect_code("MEM-LOADS", 4, 0x1cd);
    assert_int_equal(attr_of("cpu/mem-loads/")->config1, 3);
    assert_int_equal(attr_of("cpu/mem-loads,ldlat=64/")->config1, 64);

    fake_file("20", PMU_DIRECTORY "/power/type");
    fake_file("0", PMU_DIRECTORY "/power/cpumask");
    fake_file("config=2", PMU_DIRECTORY "/power/events/energy-pkg");
    fake_file("Joules", PMU_DIRECTORY "/power/events/energy-pkg.unit");
    fake_file("0.25", PMU_DIRECTORY "/power/events/energy-pkg.scale");
    const struct event *energy = parse("power/energy-pkg/");
    assert_string_equal(energy->unit, "Joules");
    assert_true(energy->scale == 0.25 && energy->parts.items[0].pmu->is_uncore);
}

TEST(groups_and_lists)
{
    describe_core_pmu();
    const struct event *events = parse("cs, {cycles:p,cpu/event=1,edge/}:u,{faults,r1},cycles");
    static const char *const names[] = {"cs",     "cycles:pu", "cpu/event=1,edge/u",
                                        "faults", "r1",        "cycles"};
    static const unsigned groups[] = {0, 1, 1, 2, 2, 0};

    assert_int_equal(list.events.count, ARRAY_COUNT(names));
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        assert_string_equal(events[i].name, names[i]);
        assert_int_equal(events[i].group, groups[i]);
    }
    assert_true(events[2].parts.items[0].attr.exclude_kernel);

    static const char *const broken[] = {"{cycles", "cycles}", "{{cycles}}", "{cycles}x", "cs{cs}"};
    for (size_t i = 0; i < ARRAY_COUNT(broken); i++)
        expect_error(broken[i], "cannot read the group");
    expect_error("", "empty");
    expect_error("cycles,", "empty");
    expect_error("{}", "empty");
}

TEST(tracepoints_come_from_tracefs)
{
    assert_holds(parse("sched:sched_switch")->reason.message, "mount -t tracefs");
    fake_file("316", "/sys/kernel/tracing/events/sched/sched_switch/id");
    expect_code("Sched:SCHED_SWITCH", PERF_TYPE_TRACEPOINT, 316);
    expect_code("sched:sched_switch:k", PERF_TYPE_TRACEPOINT, 316);
    expect_error("sched:sched_swich", "did you mean 'sched:sched_switch'");
    expect_error("..:sched", "there is no event");
}

TEST(typos_get_the_nearest_name)
{
    describe_core_pmu();
    expect_error("cylces", "did you mean 'cycles'");
    expect_error("page_faults:u", "did you mean 'page-faults'");
    expect_error("mem-load", "did you mean 'mem-loads'");
    expect_error("zzzzzzzzzz", "'pmcprof list' shows");
}

TEST(hybrid_events_have_a_part_on_each_pmu)
{
    fake_hybrid("cpu_core", "cpu_atom");
    const struct event *event = parse("instructions");
    assert_int_equal(event->parts.count, 2);
    assert_int_equal(event->parts.items[0].attr.config, UINT64_C(10) << 32 | 1);
    assert_int_equal(event->parts.items[1].attr.config, UINT64_C(4) << 32 | 1);
    assert_false(event->partial);

    event = parse("r3c");
    assert_int_equal(event->parts.items[0].attr.type, 10);
    assert_int_equal(event->parts.items[0].attr.config, 0x3c);
    assert_int_equal(parse("cpu/config=1/")->parts.count, 2);
    assert_true(parse("cpu_atom/cycles/")->partial);
    assert_int_equal(parse("page-faults")->parts.count, 1);
}

TEST(model_specific_names)
{
#if HAVE_PFM && defined(__x86_64__)
    /* Intel's manual gives event 0xd1, unit mask 0x08 for Skylake. */
    assert_int_equal(attr_of("mem_load_retired:L1_MISS")->config & 0xffff, 0x08d1);
    assert_int_equal(attr_of("MEM_LOAD_RETIRED.L1_MISS:u")->config & 0xffff, 0x08d1);
    assert_true(attr_of("mem_load_retired:l1_miss:u")->exclude_kernel);
    expect_error("mem_load_retired:l9_miss", "'pmcprof list mem_load_retired'");
#else
    print_message("needs libpfm4's x86 tables\n");
    skip();
#endif
}

TEST(the_listing_tells_what_opens_from_what_does_not)
{
    struct event_listing survey;

    fake.lacking_type = PERF_TYPE_HARDWARE;
    fake.lacking_config = PERF_COUNT_HW_CACHE_MISSES;
    assert_int_equal(event_listing_take("CACHE-[rm]*", &survey), 0);
    assert_int_equal(survey.entries.count, 2);
    assert_true(survey.entries.items[0].opens);
    assert_string_equal(survey.entries.items[1].name, "cache-misses");
    assert_false(survey.entries.items[1].opens);
    assert_holds(survey.entries.items[1].reason, "does not have the event");
    event_listing_free(&survey);
}

TEST(cpu_lists_may_have_holes)
{
    static const char *const broken[] = {"", "1-", "-1", "3-1", "1,,2", "1x", "99999"};
    struct cpus cpus;
    struct error error;

    assert_true(cpus_parse("0,2-3,63-65,700", &cpus));
    assert_int_equal(cpus_count(&cpus), 7);
    assert_string_equal(cpus_format(&cpus).text, "0,2-3,63-65,700");
    for (size_t i = 0; i < ARRAY_COUNT(broken); i++)
        assert_false(cpus_parse(broken[i], &cpus));
    fake_file("0,2-3", "/sys/devices/system/cpu/online");
    assert_int_equal(cpus_choose("0-2", &cpus, &error), -ENODEV);
    assert_holds(error.message, "CPU 1 is offline or does not exist; choose from 0,2-3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FAKE_TEST(generic_names_in_any_case),
        FAKE_TEST(raw_codes_are_unchanged),
        FAKE_TEST(modifiers_set_only_the_bits_they_mean),
        FAKE_TEST(capital_modifiers_mean_what_they_do_in_perf),
        FAKE_TEST(any_event_takes_a_period_or_a_frequency),
        FAKE_TEST(terms_fill_their_bits),
        FAKE_TEST(aliases_work_bare_and_with_overrides),
        FAKE_TEST(groups_and_lists),
        FAKE_TEST(tracepoints_come_from_tracefs),
        FAKE_TEST(typos_get_the_nearest_name),
        FAKE_TEST(hybrid_events_have_a_part_on_each_pmu),
        FAKE_TEST(model_specific_names),
        FAKE_TEST(the_listing_tells_what_opens_from_what_does_not),
        FAKE_TEST(cpu_lists_may_have_holes),
    };

    setenv("LIBPFM_FORCE_PMU", "skl", 1);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    event_list_free(&list);
    return failures;
}
