/* Completing a stack copy from the live process, which here is the test itself. */
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "internal/clock.h"
#include "profiler/resolve/uncopied_pages.h"
#include "tests/unit/unit.h"

#define PAGES 3
#define SP_OFFSET 200

struct scene {
    struct uncopied_pool pool;
    struct uncopied_stack stack;
    uint8_t *memory; /* PAGES that can be read, then one that cannot */
    size_t page;
};

static int set_up(void **state)
{
    struct scene *scene = *state = calloc(1, sizeof(struct scene));

    scene->page = (size_t)sysconf(_SC_PAGESIZE);
    scene->memory = mmap(NULL, (PAGES + 1) * scene->page, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < PAGES * scene->page; i++)
        scene->memory[i] = (uint8_t)(i % 251 + 1);
    return mprotect(scene->memory + PAGES * scene->page, scene->page, PROT_NONE);
}

static int tear_down(void **state)
{
    struct scene *scene = *state;

    uncopied_pages_free(&scene->pool, &scene->stack);
    size_t leaked = scene->pool.bytes_held;
    buffer_free(&scene->pool.completed);
    munmap(scene->memory, (PAGES + 1) * scene->page);
    free(scene);
    return leaked != 0;
}

/* A sample whose copy ends at this offset into the memory. */
static bool completes(struct scene *scene, uint64_t time, size_t end)
{
    const uint8_t *sp = scene->memory + SP_OFFSET;
    struct record record = {
        .time = time,
        .tid = getpid(),
        .sample = {.stack = sp, .stack_size = end - SP_OFFSET, .stack_met_fault = true},
    };

    uncopied_pages_note(&scene->stack, &record, (uintptr_t)sp);
    return uncopied_pages_complete(&scene->pool, &scene->stack, &record, (uintptr_t)sp);
}

static struct scene *after_a_read(void **state)
{
    struct scene *scene = *state;

    if (process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) < 0) {
        print_message("process_vm_readv is not available here\n");
        skip();
    }
    assert_false(completes(scene, monotonic_ns(), scene->page));
    assert_non_null(scene->stack.bytes);
    return scene;
}

static void only_samples_after_the_read_are_completed(void **state)
{
    uint64_t before = monotonic_ns();
    struct scene *scene = after_a_read(state);

    assert_false(completes(scene, before, scene->page));
    scene->memory[SP_OFFSET] = 0;
    assert_true(completes(scene, scene->stack.read_at + 1, scene->page));
    assert_int_equal(scene->pool.completed.size, PAGES * scene->page - SP_OFFSET);
    assert_memory_equal(scene->pool.completed.bytes, scene->memory + SP_OFFSET,
                        scene->pool.completed.size);
}

static void a_page_that_was_touched_since_is_not_trusted_again(void **state)
{
    struct scene *scene = after_a_read(state);

    assert_true(completes(scene, scene->stack.read_at + 1, 2 * scene->page));
    assert_false(completes(scene, scene->stack.read_at + 2, scene->page));
}

static void bytes_short_of_the_page_need_unchanged_neighbours(void **state)
{
    struct scene *scene = after_a_read(state);
    size_t end = scene->page - 24;

    assert_true(completes(scene, scene->stack.read_at + 1, end));
    assert_int_equal(scene->pool.completed.bytes[end - SP_OFFSET], scene->memory[end]);
    scene->memory[end - 1] = 0;
    assert_true(completes(scene, scene->stack.read_at + 2, end));
    assert_int_equal(scene->pool.completed.bytes[end - SP_OFFSET], 0);
    assert_false(completes(scene, scene->stack.read_at + 3, scene->page - 512));
}

static void pages_below_a_new_stack_are_mapped_as_far_as_its_guard(void **state)
{
    struct scene *scene = after_a_read(state);
    size_t page = scene->page;
    uint8_t *stack =
        mmap(NULL, 5 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned char is_mapped[5];

    assert_int_equal(mprotect(stack + page, page, PROT_NONE), 0);
    uncopied_pages_forestall(&scene->pool, getpid(), (uintptr_t)stack + 4 * page + SP_OFFSET);
    assert_int_equal(mincore(stack, 5 * page, is_mapped), 0);
    assert_memory_equal(is_mapped, ((unsigned char[]){0, 0, 1, 1, 0}), sizeof(is_mapped));
    munmap(stack, 5 * page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(only_samples_after_the_read_are_completed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_page_that_was_touched_since_is_not_trusted_again, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(bytes_short_of_the_page_need_unchanged_neighbours, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(pages_below_a_new_stack_are_mapped_as_far_as_its_guard,
                                        set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
