/*
 * Derives rules for x86 code that has no CFI, by tracing what its instructions do to the
 * registers and the stack along one path. The rules are doubtful.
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

/* Where none leads there, as in an interpreter's handlers: to a jump through a pointer. */
bool x86_rule_from_computed_goto(const struct x86_code *code, uint64_t address, bool after_call,
                                 struct rule *rule);

/* From the entry, where no symbol gives it. It serves functions that never return. */
bool x86_rule_from_guessed_entry(const struct x86_code *code, uint64_t address, bool after_call,
                                 struct rule *rule);

/* How far a register, by its DWARF number, lies above sp there. The entry is at code->start. */
bool x86_register_above_sp(const struct x86_code *code, uint64_t address, bool after_call,
                           unsigned number, int32_t *distance);

/* Along a path from `address` to a return. */
bool x86_rule_to_return(const struct x86_code *code, uint64_t address, bool after_call,
                        struct rule *rule);

/* Where no path returns: to a jump through a register, to the caller or to another function. */
bool x86_rule_to_resumption(const struct x86_code *code, uint64_t address, bool after_call,
                            struct rule *rule);
bool x86_rule_to_tail_call(const struct x86_code *code, uint64_t address, bool after_call,
                           struct rule *rule);

#endif
