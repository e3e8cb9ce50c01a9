#include <dwarf.h>

#include "symbolize/unwind/expression.h"
#include "tests/unit/unit.h"

#define OP(name, operand) ((Dwarf_Op){.atom = DW_OP_##name, .number = (uint64_t)(operand)})
#define LIST(...) (Dwarf_Op[]){__VA_ARGS__}, ARRAY_COUNT(((Dwarf_Op[]){__VA_ARGS__}))

static const uint64_t stack[] = {0x1122334455667788, 42};

/* Register 7 points at the stack, and register 16 is 0x40b. Each operation takes three bytes. */
static enum fetch evaluate(size_t word_size, uint64_t *value, Dwarf_Op *operations, size_t count)
{
    struct machine machine = {.word_size = word_size,
                              .word_mask = word_size == 4 ? UINT32_MAX : UINT64_MAX,
                              .stack = (const uint8_t *)stack,
                              .stack_start = 0x1000,
                              .stack_size = sizeof(stack)};
    struct expression_pool pool = {0};

    machine_set(&machine, 7, 0x1000);
    machine_set(&machine, 16, 0x40b);
    for (size_t i = 0; i < count; i++)
        operations[i].offset = 3 * i;

    enum fetch status =
        expression_evaluate(&pool, expression_add(&pool, operations, count), &machine, value);
    vec_free(&pool.operations);
    return status;
}

static uint64_t value_of(size_t word_size, Dwarf_Op *operations, size_t count)
{
    uint64_t value = 0;

    assert_int_equal(evaluate(word_size, &value, operations, count), FETCH_DONE);
    return value;
}

static enum fetch status_of(Dwarf_Op *operations, size_t count)
{
    uint64_t value;

    return evaluate(8, &value, operations, count);
}

TEST(the_plt_rule_depends_on_the_pc)
{
    for (int before_push = 0; before_push < 2; before_push++)
        assert_int_equal(
            value_of(8, LIST(OP(breg7, 8), OP(breg16, -before_push), OP(lit15, 0), OP(and, 0),
                             OP(lit11, 0), OP(ge, 0), OP(lit3, 0), OP(shl, 0), OP(plus, 0))),
            before_push ? 0x1008 : 0x1010);
}

TEST(memory_is_read_in_the_targets_words)
{
    assert_int_equal(value_of(8, LIST(OP(breg7, 8), OP(deref, 0))), 42);
    assert_int_equal(value_of(4, LIST(OP(breg7, 4), OP(deref, 0))), 0x11223344);
    assert_int_equal(value_of(8, LIST(OP(breg7, 1), OP(deref_size, 2))), 0x6677);
    assert_int_equal(status_of(LIST(OP(breg7, 9), OP(deref, 0))), FETCH_ABOVE_COPY);
    assert_int_equal(status_of(LIST(OP(breg7, -1), OP(deref, 0))), FETCH_BELOW_COPY);
}

TEST(arithmetic_is_signed_and_wraps_at_the_word_size)
{
    assert_int_equal(value_of(4, LIST(OP(lit1, 0), OP(lit2, 0), OP(minus, 0))), UINT32_MAX);
    assert_int_equal(value_of(4, LIST(OP(consts, -8), OP(lit1, 0), OP(shra, 0), OP(abs, 0))), 4);
    assert_int_equal(value_of(4, LIST(OP(consts, -8), OP(lit1, 0), OP(lt, 0))), 1);
    assert_int_equal(value_of(8, LIST(OP(consts, -9), OP(lit3, 0), OP(div, 0), OP(neg, 0))), 3);
    assert_int_equal(value_of(8, LIST(OP(consts, INT64_MIN), OP(consts, -1), OP(div, 0))),
                     (uint64_t)INT64_MIN);
    assert_int_equal(value_of(8, LIST(OP(lit1, 0), OP(constu, 64), OP(shl, 0))), 0);
}

TEST(the_stack_can_be_reordered)
{
    assert_int_equal(value_of(8, LIST(OP(lit1, 0), OP(lit5, 0), OP(swap, 0), OP(minus, 0))), 4);
    assert_int_equal(value_of(8, LIST(OP(lit1, 0), OP(lit2, 0), OP(lit3, 0), OP(rot, 0))), 2);
    assert_int_equal(
        value_of(8, LIST(OP(lit1, 0), OP(lit2, 0), OP(lit3, 0), OP(rot, 0), OP(pick, 2))), 3);
}

TEST(branches_go_by_byte_offsets)
{
    assert_int_equal(value_of(8, LIST(OP(lit7, 0), OP(lit1, 0), OP(bra, 3), OP(lit9, 0))), 7);
    assert_int_equal(value_of(8, LIST(OP(lit7, 0), OP(lit0, 0), OP(bra, 3), OP(lit9, 0))), 9);
    assert_int_equal(status_of(LIST(OP(lit7, 0), OP(skip, 1), OP(nop, 0), OP(nop, 0))),
                     FETCH_UNKNOWN);
}

TEST(nonsense_is_refused)
{
    assert_int_equal(status_of(LIST(OP(skip, -3))), FETCH_UNKNOWN);
    assert_int_equal(status_of(LIST(OP(lit1, 0), OP(skip, -6))), FETCH_UNKNOWN);
    assert_int_equal(status_of(LIST(OP(lit1, 0), OP(plus, 0))), FETCH_UNKNOWN);
    assert_int_equal(status_of(LIST(OP(lit1, 0), OP(lit0, 0), OP(div, 0))), FETCH_UNKNOWN);
    assert_int_equal(status_of(LIST(OP(breg3, 0))), FETCH_UNKNOWN);
    assert_int_equal(status_of(LIST(OP(lit1, 0), OP(lit1, 0), OP(call2, 0))), FETCH_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_plt_rule_depends_on_the_pc),
        cmocka_unit_test(memory_is_read_in_the_targets_words),
        cmocka_unit_test(arithmetic_is_signed_and_wraps_at_the_word_size),
        cmocka_unit_test(the_stack_can_be_reordered),
        cmocka_unit_test(branches_go_by_byte_offsets),
        cmocka_unit_test(nonsense_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
