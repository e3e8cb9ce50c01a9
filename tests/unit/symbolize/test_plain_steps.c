/* The walk's inner loop against its general step, on random stacks with random rules. */
#include "symbolize/module_set.h"
#include "symbolize/unwind/rules/file_rules.h"
#include "symbolize/unwind/unwinder.h"
#include "tests/unit/unit.h"

#define CODE 0x400000
#define MODULE_BYTES 0x1000
#define DEPTH 60
#define STACK_BYTES (DEPTH * 4096)
#define ROUNDS 300

struct made_stack {
    const struct architecture *architecture;
    uint64_t start, size;
    uint64_t registers[REGISTER_COUNT];
    struct frame frames[DEPTH];
    uint64_t sp[DEPTH];
    uint8_t bytes[STACK_BYTES];
};

static struct module *modules[2];
static struct address_space space;

/* The same address has another rule in the other module. */
static struct rule rule_at(const struct architecture *architecture, struct frame frame)
{
    uint64_t seed = 1 + frame.address + (frame.module == modules[1]) * MODULE_BYTES;
    uint64_t saved = test_random(&seed) >> 16 & architecture->callee_saved;
    int32_t word = architecture->word_size, below = word;
    unsigned link = architecture->link_register == REGISTER_NONE ? architecture->pc
                                                                 : architecture->link_register;
    struct rule rule =
        rule_step(architecture->sp, word * (int32_t)(16 + test_random(&seed) % 400), link);

    rule_saved_at(&rule, link, -below);
    for (; saved; saved &= saved - 1)
        rule_saved_at(&rule, (unsigned)__builtin_ctzll(saved), -(below += word));
    return rule;
}

static int find_plain_rule(void **state, const struct site *site, struct expression_pool *pool,
                           struct rule *rule)
{
    (void)state;
    (void)pool;
    *rule = rule_at(site->architecture, (struct frame){site->module, site->address});
    return 0;
}

/* A flag keeps a rule out of the inner loop, and this one changes nothing else in a copy. */
static int find_flagged_rule(void **state, const struct site *site, struct expression_pool *pool,
                             struct rule *rule)
{
    int result = find_plain_rule(state, site, pool, rule);

    rule->flags = RULE_KEEPS_FRAME_POINTER;
    return result;
}

static bool answer_no(void *state, const struct site *site, enum site_question question)
{
    (void)state;
    (void)site;
    (void)question;
    return false;
}

/* Counters, other pointers, and pointers at about the distance that is no longer the stack's. */
static uint64_t random_word(uint64_t *seed, uint64_t stack)
{
    uint64_t value = test_random(seed);

    switch (value >> 62) {
    case 0:
        return value % 100;
    case 1:
        return stack - (7 << 20) - value % (2 << 20);
    default:
        return value >> 20;
    }
}

static void make_stack(struct made_stack *stack, uint64_t *seed)
{
    const struct architecture *architecture = stack->architecture;
    size_t word = architecture->word_size;
    /* Most cross a megabyte's end, where the hashes of registers are made anew. */
    uint64_t sp = stack->start = 0x70000000 - 16 * (test_random(seed) % 4096), pc = 0;

    for (size_t i = 0; i < DEPTH; i++) {
        uint64_t which = test_random(seed) % 4 == 0, offset = 4 + 4 * (test_random(seed) % 200);
        uint64_t address = CODE + which * MODULE_BYTES + offset;

        if (i)
            memcpy(stack->bytes + (sp - stack->start) - word, &address, word);
        else
            pc = address;
        stack->frames[i] = (struct frame){modules[which], offset - (i != 0)};
        stack->sp[i] = sp;
        sp += (uint64_t)rule_at(architecture, stack->frames[i]).cfa.offset;
        for (size_t slot = 1; slot <= 16; slot++) {
            uint64_t value = random_word(seed, sp);

            memcpy(stack->bytes + (sp - stack->start) - slot * word, &value, word);
        }
    }
    stack->size = stack->sp[DEPTH - 1] - stack->start;
    for (size_t bit = 0; bit < architecture->sampled_register_count; bit++)
        stack->registers[bit] =
            architecture->sampled_registers[bit] == architecture->sp   ? stack->start
            : architecture->sampled_registers[bit] == architecture->pc ? pc
                                                                       : random_word(seed, sp);
}

static void compare_walks(const struct architecture *architecture)
{
    static struct made_stack stack;
    struct rule_source plain = {.architecture_of = file_rules.architecture_of,
                                .find_rule = find_plain_rule,
                                .answer = answer_no};
    struct rule_source flagged = plain;
    uint64_t seed = 1 + (uint64_t)architecture->id;

    flagged.find_rule = find_flagged_rule;
    stack.architecture = architecture;

    struct unwinder *fast = unwinder_new(&plain), *general = unwinder_new(&flagged);
    for (int round = 0; round < ROUNDS; round++) {
        make_stack(&stack, &seed);

        struct unwind_input input = {.space = &space,
                                     .kernel_arch = architecture->id,
                                     .registers = (const uint8_t *)stack.registers,
                                     .register_mask =
                                         REGISTER_BIT(architecture->sampled_register_count) - 1,
                                     .stack = stack.bytes,
                                     .stack_size = (size_t)stack.size};
        struct unwind_result ours, expected;

        assert_int_equal(unwind(fast, &input, &ours), 0);
        assert_int_equal(unwind(general, &input, &expected), 0);
        assert_int_equal(ours.end, STACK_COPY_EXHAUSTED);
        assert_int_equal(ours.count, DEPTH);
        assert_int_equal(expected.count, DEPTH);
        assert_memory_equal(ours.activations, expected.activations,
                            DEPTH * sizeof(*ours.activations));
        for (size_t i = 1; i < DEPTH; i++) {
            assert_ptr_equal(ours.frames[i].module, stack.frames[i].module);
            assert_int_equal(ours.frames[i].address, stack.frames[i].address);
            assert_int_equal(ours.activations[i].sp, stack.sp[i]);
        }
    }
    unwinder_free(fast);
    unwinder_free(general);
}

TEST(the_inner_loop_gives_the_frames_and_activations_of_the_general_step)
{
    static const char *const paths[] = {"/absent/one", "/absent/two"};
    struct module_set *set = module_set_new(&(struct module_search){0});

    for (uint64_t i = 0; i < 2; i++) {
        uint64_t start = CODE + i * MODULE_BYTES;

        modules[i] = module_set_get(set, &(struct module_request){.path = paths[i]});
        assert_int_equal(address_space_map(
                             &space, &(struct mapping){start, start + MODULE_BYTES, 0, modules[i]}),
                         0);
    }
    compare_walks(&architecture_x86_64);
    compare_walks(&architecture_x86_32);
    compare_walks(&architecture_arm);
    compare_walks(&architecture_aarch64);
    address_space_free(&space);
    module_set_free(set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_inner_loop_gives_the_frames_and_activations_of_the_general_step),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
