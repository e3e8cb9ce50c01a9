#include "symbolize/bounds/function_bounds.h"

#include "symbolize/binary_names.h"
#include "symbolize/unwind/rules/arm_file.h"

#define FIRST_ARM_PROBE 64

/* .ARM.exidx lumps functions together, so there the instructions decide. */
static uint64_t guess_arm_start(struct module *module, uint64_t address)
{
    const struct binary *binary = module_binary(module);
    uint64_t start = arm_function_holding(module, address);
    uint64_t after_symbols = spans_reach(&binary->symbols.index, address);
    uint64_t after_labels = spans_reach(&binary->labels.index, address);
    GElf_Shdr section;

    start = start > after_symbols ? start : after_symbols;
    start = start > after_labels ? start : after_labels;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(module_elf(module), at));)
        if (gelf_getshdr(at, &section) && section.sh_addr > start && section.sh_addr <= address)
            start = section.sh_addr;
    return start < address ? start : address;
}

/* Only starts can be guessed: finds that of some later function, then steps back to the next one.
 */
static uint64_t guess_arm_end(struct module *module, uint64_t address, uint64_t limit)
{
    uint64_t end = address;

    for (uint64_t ahead = FIRST_ARM_PROBE; end <= address; ahead *= 2)
        end = address + ahead < limit
                  ? arm_function_holding(module, (address + ahead) & ~UINT64_C(3))
                  : limit;
    for (uint64_t before;
         (before = arm_function_holding(module, (end - 1) & ~UINT64_C(3))) > address &&
         before < end;)
        end = before;
    return end;
}

static bool needs_arm_guess(struct module *module, uint64_t address)
{
    struct binary *binary = module_binary(module);

    if (module_arch(module) != ARCH_ARM || binary_symbol_at(binary, address) ||
        binary_stub_at(binary, address) || binary_label_at(binary, address) || binary->has_changed)
        return false;

    struct arm_span code = arm_segment_at(module, address);
    return address >= code.start && address - code.start < code.size;
}

bool module_function_range(struct module *module, uint64_t address, struct code_range *range)
{
    struct binary *binary = module_binary(module);

    if (!binary)
        return false;
    if (module_symbol_range(module, address, range))
        return true;
    if (needs_arm_guess(module, address)) {
        struct arm_span code = arm_segment_at(module, address);

        range->start = guess_arm_start(module, address);
        range->end = guess_arm_end(module, address, (uint64_t)code.start + code.size);
        range->is_thumb = arm_instruction_set_evidence(&code, (uint32_t)range->start) <= 0;
        return true;
    }

    const struct span *span = binary_stub_at(binary, address);
    const struct span *label = span ? NULL : binary_label_at(binary, address);
    if (label) {
        *range = (struct code_range){label->start, span_end(label),
                                     binary->labels.all.items[label->id].is_thumb};
        return !binary->has_changed;
    }
    if (!span)
        span = binary_unwind_range_at(binary, address);
    if (!span || binary->has_changed)
        return false;
    *range = (struct code_range){.start = span->start, .end = span_end(span)};
    return true;
}

bool module_function_start_is_costly(struct module *module, uint64_t address)
{
    return needs_arm_guess(module, address);
}

uint64_t module_function_start(struct module *module, uint64_t address)
{
    struct code_range range;

    if (needs_arm_guess(module, address))
        return guess_arm_start(module, address);
    return module_function_range(module, address, &range) ? range.start : address;
}
