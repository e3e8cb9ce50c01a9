/*
 * Derives rules for x86 code that has no CFI, by tracing what its instructions do to the stack
 * and frame pointers. The rules are doubtful, and lose the other callee-saved registers.
 */
#ifndef PMC_SYMBOLIZE_UNWIND_X86_TRACE_H
#define PMC_SYMBOLIZE_UNWIND_X86_TRACE_H

#include "symbolize/unwind/architecture.h"

/* `code` holds the bytes of `size` addresses from `start`. */
struct x86_code {
    const struct architecture *architecture;
    const uint8_t *code;
    uint64_t start;
    size_t size;
    bool is_one_function;
};

/* Along a path from the function's entry, at code->start, to `address`. */
bool x86_rule_from_entry(const struct x86_code *code, uint64_t address, bool after_call,
                         struct rule *rule);

/* Along a path from `address` to a return. */
bool x86_rule_to_return(const struct x86_code *code, uint64_t address, bool after_call,
                        struct rule *rule);

#endif
