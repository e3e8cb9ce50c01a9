/* Input: a byte for the word size, then operations of 5 bytes. The input is the stack too. */
#include "symbolize/unwind/expression.h"
#include "tests/fuzz/fuzz.h"

#define STACK_START 0x1000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    bool is_wide = cursor_u8(&input) & 1;
    struct machine machine = {.word_size = is_wide ? 8 : 4,
                              .word_mask = is_wide ? UINT64_MAX : UINT32_MAX,
                              .stack = data,
                              .stack_start = STACK_START,
                              .stack_size = size};
    Dwarf_Op operations[EXPRESSION_MAX_OPERATIONS + 1];
    struct expression_pool pool = {0};
    size_t count = 0;
    uint64_t value;

    for (unsigned number = 0; number <= REGISTER_CFA; number += 1 + number % 3)
        machine_set(&machine, number, STACK_START + number);
    for (; input.left >= 5 && count < ARRAY_COUNT(operations); count++) {
        Dwarf_Op *operation = &operations[count];

        operation->atom = cursor_u8(&input);
        operation->number = (uint64_t)(int16_t)cursor_u16(&input);
        operation->number <<= cursor_u8(&input) % 64;
        operation->number2 = cursor_u8(&input);
        operation->offset = count;
    }

    int32_t place = expression_add(&pool, operations, count);
    if (place >= 0 && expression_evaluate(&pool, place, &machine, &value) == FETCH_DONE &&
        value > machine.word_mask)
        abort();
    vec_free(&pool.operations);
    return 0;
}
