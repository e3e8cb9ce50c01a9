/* What a long capture lets go of between two recordings, and what it must keep. */
#include <unistd.h>

#include "profiler/resolve/sweep.h"
#include "symbolize/unwind/rules/file_rules.h"
#include "tests/unit/record/own_maps.h"

/* Above the kernel's largest pid, so no such process exists. */
#define DEAD_PID (1 << 23)
#define PAGE 0x1000

struct swept {
    struct process_table table;
    struct module_set *modules;
};

static int set_up(void **state)
{
    struct swept *swept = calloc(1, sizeof(*swept));

    process_table_init(&swept->table, unwinder_new(&file_rules));
    swept->modules = module_set_new(&(struct module_search){0});
    *state = swept;
    return 0;
}

static int tear_down(void **state)
{
    struct swept *swept = *state;

    process_table_free(&swept->table);
    unwinder_free(swept->table.unwinder);
    module_set_free(swept->modules);
    free(swept);
    return 0;
}

/* Each `build` is another module. */
static struct module *map_build(struct swept *swept, int32_t pid, uint64_t start, uint64_t build)
{
    struct module_request request = {.path = "/none/app", .identity.inode = build};
    struct mapping mapping = {start, start + PAGE, 0, module_set_get(swept->modules, &request)};

    assert_int_equal(
        address_space_map(&process_table_get(&swept->table, pid, pid)->process->space, &mapping),
        0);
    return mapping.module;
}

/* Returns how many modules are left that could go. */
static unsigned run_sweep(struct swept *swept)
{
    unsigned count = 0;

    assert_int_equal(sweep(&swept->table, swept->modules, NULL), 0);
    for (uint32_t index = 0; index < module_set_index_limit(swept->modules); index++)
        count += module_set_evictable(swept->modules, index) != NULL;
    return count;
}

static void a_process_whose_exit_was_missed_goes_at_the_second_sweep(void **state)
{
    struct swept *swept = *state;

    map_build(swept, getpid(), PAGE, 1);
    for (int32_t round = 0; round < 1000; round++) {
        map_build(swept, DEAD_PID + round, PAGE, 2 + (uint64_t)round);
        assert_int_equal(run_sweep(swept), 2);
        assert_non_null(process_table_find(&swept->table, DEAD_PID + round));
    }
    assert_int_equal(run_sweep(swept), 1);
    assert_in_range(module_set_index_limit(swept->modules), 1, 4);
    assert_in_range(swept->table.threads.count, 1, 3);
}

static void an_open_wait_keeps_a_module_that_was_replaced(void **state)
{
    struct swept *swept = *state;
    struct frame frame = {map_build(swept, getpid(), PAGE, 1), 0};
    struct sampled_thread *thread = process_table_find(&swept->table, getpid());

    assert_int_equal(vec_push(&thread->wait_frames, frame), 0);
    thread->wait_state = WAIT_OPEN;
    map_build(swept, getpid(), PAGE, 2);
    assert_int_equal(run_sweep(swept), 2);
    thread->wait_state = WAIT_NONE;
    assert_int_equal(run_sweep(swept), 1);
}

static void mappings_that_the_process_has_no_more_are_dropped(void **state)
{
    need_own_maps();

    struct swept *swept = *state;
    uint64_t code = (uintptr_t)run_sweep & ~(uint64_t)(PAGE - 1);
    struct module *own = map_build(swept, getpid(), code, 1);

    assert_int_equal(run_sweep(swept), 1);
    for (uint64_t build = 2; build < 100; build++)
        map_build(swept, getpid(), UINT64_C(1) << 62 | build * PAGE, build);
    assert_int_equal(run_sweep(swept), 1);

    const struct address_space *space =
        &process_table_find(&swept->table, getpid())->process->space;
    assert_ptr_equal(address_space_find(space, code)->module, own);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_process_whose_exit_was_missed_goes_at_the_second_sweep),
        RIGGED(an_open_wait_keeps_a_module_that_was_replaced),
        RIGGED(mappings_that_the_process_has_no_more_are_dropped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
