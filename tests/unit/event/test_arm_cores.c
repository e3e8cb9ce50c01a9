#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#if HAVE_PFM
#include <perfmon/pfmlib.h>
#endif

#include "profiler/event/arm/cores.h"
#include "tests/unit/unit.h"

static const struct arm_core *core_named(const char *name)
{
    const struct arm_core *core = arm_core_by_name(name);

    assert_non_null(core);
    return core;
}

static bool implements(const struct arm_core *core, unsigned code)
{
    const struct arm_event *event = arm_event_by_code(core, code);

    return event && arm_core_has(core, event);
}

TEST(cores_are_found_by_part_and_by_name)
{
    assert_string_equal(arm_core_by_part(0x41, 0xc08)->name, "cortex-a8");
    assert_string_equal(arm_core_by_part(0x41, 0xc09)->name, "cortex-a9");
    assert_string_equal(arm_core_by_part(0x41, 0xc0d)->name, "cortex-a17");
    assert_null(arm_core_by_part(0x51, 0xc09));
    assert_null(arm_core_by_part(0x41, 0xd03));

    assert_int_equal(core_named("Cortex-A15")->part, 0xc0f);
    assert_int_equal(core_named("cortex_a7")->part, 0xc07);
    assert_int_equal(core_named("A5")->counters, 2);
    assert_null(arm_core_by_name("cortex-a53"));
    assert_null(arm_core_by_name("cortex-"));
    assert_null(arm_core_by_name(""));
}

TEST(each_name_and_each_code_means_one_event_on_a_core)
{
    for (const struct arm_core *core = arm_cores; core->name; core++) {
        int previous = -1;

        for (const struct arm_event *event = arm_events; event->name; event++) {
            if (!arm_core_has(core, event))
                continue;
            assert_true(event->code > previous);
            assert_ptr_equal(arm_event_by_name(core, event->name), event);
            assert_ptr_equal(arm_event_by_code(core, event->code), event);
            assert_true(isupper((unsigned char)event->description[0]));
            previous = event->code;
        }
    }
}

TEST(a_shared_name_takes_the_code_of_the_core)
{
    assert_int_equal(arm_event_by_name(core_named("a9"), "LDST_SPEC")->code, 0x72);
    assert_int_equal(arm_event_by_name(core_named("a9"), "vfp_spec")->code, 0x73);
    assert_int_equal(arm_event_by_name(core_named("a15"), "vfp_spec")->code, 0x75);
    assert_false(arm_core_has(core_named("a7"), arm_event_by_name(core_named("a7"), "vfp_spec")));
    assert_null(arm_event_by_name(NULL, "cycles"));
}

TEST(the_a9_lacks_instructions_and_returns_and_offers_its_own)
{
    const struct arm_core *a9 = core_named("a9");

    assert_false(implements(a9, 0x08));
    assert_false(implements(a9, 0x0e));
    assert_int_equal(arm_event_substitute(a9, arm_event_by_code(a9, 0x08))->code, 0x68);
    assert_int_equal(arm_event_substitute(a9, arm_event_by_code(a9, 0x0e))->code, 0x6e);
    assert_null(arm_event_substitute(a9, arm_event_by_code(a9, 0x17)));
    assert_null(arm_event_by_code(a9, 0x108));
}

TEST(a_substitute_is_present_where_the_original_is_not)
{
    for (const struct arm_core *core = arm_cores; core->name; core++) {
        for (const struct arm_substitute *entry = arm_substitutes; entry->cores; entry++) {
            if (entry->cores & core->bit) {
                assert_false(implements(core, entry->missing));
                assert_true(implements(core, entry->instead));
            }
        }
    }
}

#if HAVE_PFM && defined(__arm__)
static void mark_libpfm_codes(const char *pmu_name, pfm_pmu_t pmu, bool known[256])
{
    pfm_pmu_info_t table = {.size = sizeof(table)};

    setenv("LIBPFM_FORCE_PMU", pmu_name, 1);
    assert_int_equal(pfm_initialize(), PFM_SUCCESS);
    assert_int_equal(pfm_get_pmu_info(pmu, &table), PFM_SUCCESS);
    for (int index = table.first_event; index >= 0; index = pfm_get_event_next(index)) {
        pfm_event_info_t event = {.size = sizeof(event)};

        assert_int_equal(pfm_get_event_info(index, PFM_OS_NONE, &event), PFM_SUCCESS);
        assert_in_range(event.code, 0, 255);
        known[event.code] = true;
    }
    pfm_terminate();
}

static void compare_with_libpfm(const char *name, const char *pmu_name, pfm_pmu_t pmu)
{
    const struct arm_core *core = core_named(name);
    bool known[256] = {false};

    mark_libpfm_codes(pmu_name, pmu, known);
    /* 0xff is the kernel's name for the cycle counter, and no hardware event. */
    for (unsigned code = 0; code < 0xff; code++) {
        bool ours = implements(core, code);
        bool late = ours && strstr(arm_event_by_code(core, code)->description, "late revisions");

        if (known[code] != (ours && !late))
            fail_msg("%s and libpfm4 disagree about 0x%02x", core->name, code);
    }
}
#endif

TEST(the_codes_are_those_of_libpfm)
{
#if HAVE_PFM && defined(__arm__)
    compare_with_libpfm("a7", "arm_ac7", PFM_PMU_ARM_CORTEX_A7);
    compare_with_libpfm("a8", "arm_ac8", PFM_PMU_ARM_CORTEX_A8);
    compare_with_libpfm("a9", "arm_ac9", PFM_PMU_ARM_CORTEX_A9);
    compare_with_libpfm("a15", "arm_ac15", PFM_PMU_ARM_CORTEX_A15);
#else
    print_message("only the ARM build of libpfm4 has these tables: scripts/test-arm runs this\n");
    skip();
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cores_are_found_by_part_and_by_name),
        cmocka_unit_test(each_name_and_each_code_means_one_event_on_a_core),
        cmocka_unit_test(a_shared_name_takes_the_code_of_the_core),
        cmocka_unit_test(the_a9_lacks_instructions_and_returns_and_offers_its_own),
        cmocka_unit_test(a_substitute_is_present_where_the_original_is_not),
        cmocka_unit_test(the_codes_are_those_of_libpfm),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
