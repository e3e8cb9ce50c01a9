/* Input: a byte of options, a byte for the site's place, then machine code. */
#include "internal/cursor.h"
#include "symbolize/unwind/x86/trace.h"
#include "tests/fuzz/fuzz.h"

static void check(bool found, const struct rule *rule)
{
    if (found && (rule->kind != RULE_STEP || rule->methods != STACK_BY_INSTRUCTIONS))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    uint8_t options = cursor_u8(&input);
    uint64_t address = cursor_u8(&input);
    struct x86_code code = {.architecture =
                                options & 1 ? &architecture_x86_64 : &architecture_x86_32,
                            .code = input.at,
                            .size = input.left,
                            .is_one_function = options & 2};
    struct rule rule;

    check(x86_rule_from_entry(&code, address, options & 4, &rule), &rule);
    check(x86_rule_from_computed_goto(&code, address, options & 4, &rule), &rule);
    check(x86_rule_to_return(&code, address, options & 4, &rule), &rule);
    check(x86_rule_from_guessed_entry(&code, address, options & 4, &rule), &rule);
    check(x86_rule_to_resumption(&code, address, options & 4, &rule), &rule);
    check(x86_rule_to_tail_call(&code, address, options & 4, &rule), &rule);
    x86_register_above_sp(&code, address, options & 4, options >> 4, &(int32_t){0});
    return 0;
}
