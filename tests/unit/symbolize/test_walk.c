/* Made-up stacks of foreign architectures, in generated code, which needs no file. */
#include "symbolize/module_set.h"
#include "symbolize/unwind/rules/file_rules.h"
#include "symbolize/unwind/unwinder.h"
#include "tests/unit/unit.h"

#define CODE 0x400000
#define STACK 0x7ff000000
#define X86_BP_SP_IP 0x1c0
#define AARCH64_FP_SP_PC UINT64_C(0x1a0000000)

static struct module_set *set;
static struct address_space space;
static struct unwinder *unwinder;
static uint64_t stack[2 * (STACK_MAX_FRAMES + 2)];

static int set_up(void **state)
{
    (void)state;
    set = module_set_new(&(struct module_search){0});
    unwinder = unwinder_new(&file_rules);

    struct module *module = module_set_get(set, &(struct module_request){.path = "//anon"});
    return address_space_map(&space, &(struct mapping){CODE, 2 * CODE, 0, module});
}

static int tear_down(void **state)
{
    (void)state;
    unwinder_free(unwinder);
    address_space_free(&space);
    module_set_free(set);
    return 0;
}

/* Frame record n returns to first + 4 n. The last one's link is 0. */
static void make_records(size_t count, uint64_t first)
{
    for (size_t i = 0; i < count; i++) {
        stack[2 * i] = i + 1 < count ? STACK + 16 * (i + 1) : 0;
        stack[2 * i + 1] = first + 4 * i;
    }
}

static struct unwind_result walk(enum arch arch, size_t copied, const uint64_t *chain,
                                 size_t length)
{
    const uint64_t registers[] = {STACK, STACK, CODE};
    struct unwind_input input = {.space = &space,
                                 .kernel_arch = arch,
                                 .registers = copied ? (const uint8_t *)registers : NULL,
                                 .register_mask =
                                     arch == ARCH_X86_64 ? X86_BP_SP_IP : AARCH64_FP_SP_PC,
                                 .stack = (const uint8_t *)stack,
                                 .stack_size = copied * 16,
                                 .chain = (const uint8_t *)chain,
                                 .chain_length = length};
    struct unwind_result result;

    assert_int_equal(unwind(unwinder, &input, &result), 0);
    return result;
}

TEST(callers_are_placed_inside_their_calls)
{
    make_records(3, CODE + 16);

    struct unwind_result result = walk(ARCH_X86_64, 3, NULL, 0);
    assert_int_equal(result.count, 4);
    assert_int_equal(result.frames[0].address, CODE);
    assert_int_equal(result.frames[3].address, CODE + 23);
    assert_int_equal(result.end, STACK_NO_RULE);
    assert_int_equal(result.methods, STACK_BY_FRAME_POINTER);
}

TEST(a_loop_of_frame_pointers_ends)
{
    make_records(3, CODE + 16);
    stack[4] = STACK;
    assert_int_equal(walk(ARCH_X86_64, 3, NULL, 0).count, 4);
}

TEST(the_chain_continues_the_copy_only_if_they_agree)
{
    uint64_t chain[21] = {CODE};

    make_records(20, CODE + 16);
    for (size_t i = 0; i < 20; i++)
        chain[i + 1] = stack[2 * i + 1];
    assert_int_equal(walk(ARCH_X86_64, 10, NULL, 0).end, STACK_COPY_EXHAUSTED);
    assert_int_equal(walk(ARCH_X86_64, 10, chain, 21).count, 21);
    chain[2]++;
    assert_int_equal(walk(ARCH_X86_64, 10, chain, 21).count, 11);
}

TEST(signatures_are_stripped_from_return_addresses)
{
    make_records(2, (CODE + 16) | UINT64_C(0x005b000000000000));
    stack[3] |= UINT64_C(0x0000ab8000000000); /* as with 39-bit addresses */

    struct unwind_result result = walk(ARCH_AARCH64, 2, NULL, 0);
    assert_int_equal(result.count, 3);
    assert_int_equal(result.frames[2].address, CODE + 19);
}

TEST(an_arm_chain_is_not_believed_without_proof)
{
    const uint64_t chain[] = {CODE, CODE + 17, CODE + 33};
    struct unwind_result result = walk(ARCH_ARM, 0, chain, 3);

    assert_int_equal(result.count, 1);
    assert_int_equal(result.end, STACK_CHAIN_BROKEN);
    assert_int_equal(walk(ARCH_X86_64, 0, chain, 3).count, 3);
    assert_int_equal(walk(ARCH_X86_64, 0, NULL, 0).end, STACK_NO_USER_STATE);
}

TEST(depth_and_the_cache_are_bounded)
{
    uint64_t misses = 0;

    /* More sites than the cache holds, and then the last of them again. */
    for (uint64_t round = 0; round <= 10; round++) {
        make_records(STACK_MAX_FRAMES + 2, CODE + 16 + (round < 10 ? round : 9) * 0x20000);
        misses = unwinder_statistics(unwinder).rule_cache_misses;

        struct unwind_result result = walk(ARCH_X86_64, STACK_MAX_FRAMES + 2, NULL, 0);
        assert_int_equal(result.count, STACK_MAX_FRAMES);
        assert_int_equal(result.end, STACK_TOO_DEEP);
    }
    assert_int_equal(unwinder_statistics(unwinder).rule_cache_misses, misses);
    make_records(1, CODE + 16);
    walk(ARCH_X86_64, 1, NULL, 0);
    assert_true(unwinder_statistics(unwinder).rule_cache_misses > misses);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callers_are_placed_inside_their_calls),
        cmocka_unit_test(a_loop_of_frame_pointers_ends),
        cmocka_unit_test(the_chain_continues_the_copy_only_if_they_agree),
        cmocka_unit_test(signatures_are_stripped_from_return_addresses),
        cmocka_unit_test(an_arm_chain_is_not_believed_without_proof),
        cmocka_unit_test(depth_and_the_cache_are_bounded),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
