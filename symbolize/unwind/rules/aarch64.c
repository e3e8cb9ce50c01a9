/* AArch64. */
#include "internal/cursor.h"
#include "symbolize/unwind/architecture.h"

enum {
    FP = 29,
    LR = 30,
    SP = 31,
    PC = 32
};

#define CALLEE_SAVED UINT64_C(0x3ff80000) /* x19 to x29 */
#define INSTRUCTION_BYTES 4

/* From the stack pointer in a signal trampoline to the saved x0: a siginfo, then a ucontext. */
#define SIGNAL_REGISTERS_OFFSET (128 + 176 + 8)

static const uint8_t sampled_registers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                            11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                            22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};

/* 0, which is no instruction, where the code is not at hand. */
static uint32_t instruction_at(struct module *module, uint64_t address)
{
    size_t size = 0;
    const uint8_t *code = module_bytes(module, address, &size);
    struct cursor cursor = cursor_over(code, code ? size : 0);

    return cursor_u32(&cursor);
}

static bool is_sigreturn(struct module *module, uint64_t address)
{
    return instruction_at(module, address) == 0xd2801168 &&   /* mov x8, #139 */
           instruction_at(module, address + 4) == 0xd4000001; /* svc #0 */
}

/* The vDSO's trampoline has no CFI, or CFI that skips the interrupted function. */
static bool signal_rule(const struct site *site, struct rule *rule)
{
    uint64_t address = site->address + site->is_caller;

    if (!is_sigreturn(site->module, address) &&
        (site->is_caller || !is_sigreturn(site->module, address - INSTRUCTION_BYTES)))
        return false;
    *rule = rule_step(SP, SIGNAL_REGISTERS_OFFSET, PC);
    rule->flags = RULE_SIGNAL_FRAME;
    for (unsigned number = 19; number <= PC; number++)
        rule_saved_at(rule, number, (int32_t)number * 8);
    return true;
}

/* A stub is adrp x16; ldr x17; add x16; br x17, perhaps with bti and autia1716 around them. */
static bool is_in_plt_stub(const struct site *site)
{
    for (uint64_t back = 0; back <= 20; back += INSTRUCTION_BYTES) {
        uint64_t start = site->address + INSTRUCTION_BYTES - back;
        uint32_t fourth = instruction_at(site->module, start + 12);

        if ((instruction_at(site->module, start) & 0x9f00001f) == 0x90000010 &&
            (instruction_at(site->module, start + 4) & 0xffc003ff) == 0xf9400211 &&
            (fourth == 0xd61f0220 ? back <= 16 : fourth == 0xd503219f))
            return back || instruction_at(site->module, site->address) == 0xd503245f;
    }
    return false;
}

static bool rule_without_cfi(const struct site *site, struct rule *rule)
{
    if (site->attempt || (!module_elf(site->module) && module_kind(site->module) != MODULE_JIT))
        return false;
    if (!site->is_caller && is_in_plt_stub(site)) {
        *rule = rule_step(SP, 0, LR);
        return true;
    }
    /* A frame record may lie anywhere in its frame, so it does not give the caller's sp. */
    *rule = rule_step(FP, 16, LR);
    rule->methods = STACK_BY_FRAME_POINTER;
    rule->flags = RULE_INEXACT_CFA;
    rule_forget(rule, CALLEE_SAVED);
    rule_saved_at(rule, FP, -16);
    rule_saved_at(rule, LR, -8);
    return true;
}

static bool follows_call(const struct site *site)
{
    uint32_t instruction = instruction_at(site->module, site->address + 1 - INSTRUCTION_BYTES);

    return !module_elf(site->module) || (instruction & 0xfc000000) == 0x94000000 || /* bl */
           (instruction & 0xfefff000) == 0xd63f0000; /* blr, with or without authentication */
}

/* GCC leaves the CFA on sp even so: the sign is x29 and x30 saved as a pair. */
static bool keeps_frame_pointer(const struct architecture *architecture, const struct rule *rule)
{
    const struct saved_at *fp = rule_location(rule, architecture->fp);
    const struct saved_at *lr = rule_location(rule, LR);

    return fp && lr && fp->kind == LOCATION_MEMORY && lr->kind == LOCATION_MEMORY &&
           (int64_t)fp->offset + 8 == lr->offset && !(rule->flags & RULE_SIGNAL_FRAME);
}

/* A signature fills the bits above the address, whose width the kernel's configuration sets. */
static uint64_t strip_signature(const struct address_space *space, uint64_t address)
{
    static const uint8_t widths[] = {52, 48, 47, 42, 39, 36};

    for (size_t i = 0; i < ARRAY_COUNT(widths); i++) {
        uint64_t stripped = address & ((UINT64_C(1) << widths[i]) - 1);

        if (address_space_find(space, stripped))
            return stripped;
    }
    return address;
}

const struct architecture architecture_aarch64 = {
    .id = ARCH_AARCH64,
    .word_size = 8,
    .sp = SP,
    .pc = PC,
    .fp = FP,
    .link_register = LR,
    .callee_saved = CALLEE_SAVED,
    .tracked = CALLEE_SAVED | REGISTER_BIT(LR) | REGISTER_BIT(SP),
    .chain_return_offset = 8,
    .sampled_registers = sampled_registers,
    .sampled_register_count = ARRAY_COUNT(sampled_registers),
    .rule_before_cfi = signal_rule,
    .rule_without_cfi = rule_without_cfi,
    .follows_call = follows_call,
    .keeps_frame_pointer = keeps_frame_pointer,
    .strip_signature = strip_signature,
};
