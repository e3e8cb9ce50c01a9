#include "symbolize/address_space.h"
#include "symbolize/module_set.h"
#include "tests/unit/unit.h"

#define SPACE_SIZE 200
#define SPACE_COUNT 4
#define BASE UINT64_C(0xffffffc0) /* so that the mappings straddle 4 GiB */

/* The truth about one address. Its module is NULL where nothing is mapped. */
struct cell {
    struct module *module;
    uint64_t file_offset;
    unsigned step; /* that mapped it */
};

static void check_space(const struct address_space *space, const struct cell *truth)
{
    const struct mapping *next = NULL, *next_jit = NULL;
    size_t count = 0;

    for (size_t i = SPACE_SIZE; i--;) {
        const struct mapping *found = address_space_find(space, BASE + i);

        assert_ptr_equal(found ? found->module : NULL, truth[i].module);
        if (found) {
            assert_int_equal(found->file_offset + BASE + i - found->start, truth[i].file_offset);
            count += !i || truth[i - 1].step != truth[i].step;
            next = found;
            next_jit = module_jit(found->module) ? found : next_jit;
        }
        assert_ptr_equal(address_space_next(space, BASE + i, MAPPING_OF_ANY), next);
        assert_ptr_equal(address_space_next(space, BASE + i, MAPPING_OF_JIT), next_jit);
    }
    assert_ptr_equal(address_space_next(space, 0, MAPPING_OF_JIT), next_jit);
    assert_int_equal(address_space_count(space), count);
}

static void map_at_random(struct address_space *space, struct cell *truth, struct module *module,
                          unsigned step, uint64_t *seed)
{
    size_t start = test_random(seed) % SPACE_SIZE;
    size_t end = start + test_random(seed) % (step % 40 ? 6 : SPACE_SIZE);
    bool loses_module = false;

    end = end < SPACE_SIZE ? end : SPACE_SIZE;
    space->has_lost_module = false;
    assert_int_equal(
        address_space_map(space, &(struct mapping){BASE + start, BASE + end, step * 1000, module}),
        0);
    for (size_t i = start; i < end; i++) {
        loses_module |= truth[i].module && truth[i].module != module;
        truth[i] = (struct cell){module, step * 1000 + i - start, step};
    }
    if (loses_module || end - start < 6)
        assert_int_equal(space->has_lost_module, loses_module);
}

TEST(spaces_that_map_fork_and_exec_agree_with_plain_arrays)
{
    static struct cell truths[SPACE_COUNT][SPACE_SIZE];
    struct address_space spaces[SPACE_COUNT] = {0};
    struct module_set *set = module_set_new(&(struct module_search){0});
    struct module *file = module_set_get(set, &(struct module_request){.path = "/none/app"});
    struct module *jit = module_set_get(set, &(struct module_request){.path = "//anon"});
    uint64_t seed = 7;

    for (unsigned step = 1; step <= 3000; step++) {
        size_t one = test_random(&seed) % SPACE_COUNT, other = test_random(&seed) % SPACE_COUNT;
        uint64_t choice = test_random(&seed) % 300;

        if (choice == 0) {
            address_space_free(&spaces[one]);
            memset(truths[one], 0, sizeof(truths[one]));
        } else if (choice < 30) {
            address_space_share(&spaces[one], &spaces[other]);
            memmove(truths[one], truths[other], sizeof(truths[one]));
        } else {
            map_at_random(&spaces[one], truths[one], choice % 8 ? file : jit, step, &seed);
        }
        for (size_t i = 0; i < SPACE_COUNT; i++)
            check_space(&spaces[i], truths[i]);
    }
    for (size_t i = 0; i < SPACE_COUNT; i++)
        address_space_free(&spaces[i]);
    module_set_free(set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spaces_that_map_fork_and_exec_agree_with_plain_arrays),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
