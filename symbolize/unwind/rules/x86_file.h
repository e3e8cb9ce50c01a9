/* Reads x86 code from a module's file. */
#ifndef PMC_UNWIND_RULES_X86_FILE_H
#define PMC_UNWIND_RULES_X86_FILE_H

#include "internal/cursor.h"
#include "symbolize/binary_names.h"
#include "symbolize/module.h"
#include "symbolize/unwind/x86/flow.h"

/* Empty where the code is not at hand. */
static inline struct cursor x86_code_at(struct module *module, uint64_t address)
{
    size_t size = 0;
    const uint8_t *code = module_bytes(module, address, &size);

    return cursor_over(code, code ? size : 0);
}

static inline bool x86_is_64_bit(const struct module *module)
{
    return module_arch(module) == ARCH_X86_64;
}

static inline bool x86_decode_at(struct module *module, uint64_t address,
                                 struct x86_instruction *instruction)
{
    struct cursor code = x86_code_at(module, address);

    return x86_decode(code.at, code.left, x86_is_64_bit(module), instruction);
}

/* Whether the bytes of a string literal start at any address from `first` to `last`. */
#define X86_HAS_BYTES(module, first, last, literal) \
    x86_has_bytes(module, first, last, literal, sizeof(literal) - 1)

static inline bool x86_has_bytes(struct module *module, uint64_t first, uint64_t last,
                                 const char *bytes, size_t size)
{
    struct cursor code = x86_code_at(module, first);
    uint64_t span = last - first + size;

    return code.left && memmem(code.at, code.left < span ? code.left : (size_t)span, bytes, size);
}

/* From a symbol, or else from the unwind tables. */
static inline bool x86_function_range(struct module *module, uint64_t address,
                                      struct code_range *range)
{
    if (module_symbol_range(module, address, range))
        return true;

    const struct span *span =
        module_elf(module) ? binary_unwind_range_at(module_binary(module), address) : NULL;
    if (span)
        *range = (struct code_range){.start = span->start, .end = span_end(span)};
    return span;
}

#endif
