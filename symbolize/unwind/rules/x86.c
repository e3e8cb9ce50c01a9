/* x86-64, and 32-bit x86, whose registers the kernel samples in the same order. */
#include "internal/cursor.h"
#include "symbolize/module.h"
#include "symbolize/unwind/x86/trace.h"
#include "symbolize/x86/decode.h"

#define NONE REGISTER_NONE

#define MAX_CALL_BYTES 8
#define MAX_ENTRY_BYTES 256
#define MAX_SETJMP_DISTANCE 768
#define PLT_ENTRY_BYTES 16
#define TRACE_REACH 65536 /* on either side of a site that no symbol holds */

/* The kernel's order: ax bx cx dx si di bp sp ip flags cs ss ds es fs gs, then r8 to r15. */
static const uint8_t sampled_64[] = {0,    3,    2,    1,    4, 5, 6,  7,  16, NONE, NONE, NONE,
                                     NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15};
static const uint8_t sampled_32[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};

static bool is_64_bit(const struct module *module)
{
    return module_arch(module) == ARCH_X86_64;
}

static struct cursor code_at(struct module *module, uint64_t address)
{
    size_t size = 0;
    const uint8_t *code = module_bytes(module, address, &size);

    return cursor_over(code, code ? size : 0);
}

static bool decode_at(struct module *module, uint64_t address, struct x86_instruction *instruction)
{
    struct cursor code = code_at(module, address);

    return x86_decode(code.at, code.left, is_64_bit(module), instruction);
}

/* Whether these bytes start at any address from `first` to `last`. */
static bool has_bytes(struct module *module, uint64_t first, uint64_t last, const char *bytes,
                      size_t size)
{
    for (uint64_t address = first; address <= last; address++) {
        struct cursor code = code_at(module, address);

        if (code.left >= size && !memcmp(code.at, bytes, size))
            return true;
    }
    return false;
}

static bool is_indirect(const struct x86_instruction *instruction, unsigned extension)
{
    return instruction->opcode == 0xff && (instruction->reg & 7) == extension;
}

/* x86 code cannot be decoded backwards, so each length that a call can have is tried. */
static bool ends_call(const struct site *site, bool must_be_indirect)
{
    struct x86_instruction call;

    for (unsigned length = 2; length <= MAX_CALL_BYTES; length++)
        if (decode_at(site->module, site->address + 1 - length, &call) && call.length == length &&
            (is_indirect(&call, 2) || (call.opcode == 0xe8 && !must_be_indirect)))
            return true;
    return false;
}

static bool follows_call(const struct site *site)
{
    return !module_elf(site->module) || ends_call(site, false);
}

static bool calls_pointer_after(const struct site *site, uint64_t callee)
{
    struct x86_instruction call;

    if (!ends_call(site, true))
        return false;
    for (uint64_t back = 1; back <= MAX_SETJMP_DISTANCE; back++) {
        uint64_t address = site->address - back;

        if (decode_at(site->module, address, &call) && call.opcode == 0xe8 &&
            address + call.length + (uint64_t)(int64_t)call.immediate == callee)
            return true;
    }
    return false;
}

static uint64_t entry_code_size(struct module *module, uint64_t entry)
{
    struct x86_instruction next;
    uint64_t size = 0;

    while (size < MAX_ENTRY_BYTES && decode_at(module, entry + size, &next)) {
        size += next.length;
        if (next.opcode == 0xc3 || next.opcode == 0xe9 || next.opcode == 0xeb ||
            next.opcode == 0xf4 || is_indirect(&next, 4))
            break;
    }
    return size;
}

/* The return address lies just above `pushed` words. */
static struct rule frameless_rule(const struct architecture *architecture, int pushed)
{
    struct rule rule =
        rule_step(architecture->sp, (pushed + 1) * architecture->word_size, architecture->pc);

    rule.flags = RULE_DOUBTFUL;
    rule_saved_at(&rule, architecture->pc, -architecture->word_size);
    return rule;
}

static struct rule frame_pointer_rule(const struct architecture *architecture)
{
    int word = architecture->word_size;
    struct rule rule = rule_step(architecture->fp, 2 * word, architecture->pc);

    rule.methods = STACK_BY_FRAME_POINTER;
    rule_forget(&rule, architecture->callee_saved);
    rule_saved_at(&rule, architecture->fp, -2 * word);
    rule_saved_at(&rule, architecture->pc, -word);
    return rule;
}

static bool keeps_frame_pointer(const struct architecture *architecture, const struct rule *rule)
{
    const struct saved_at *saved = rule_location(rule, architecture->fp);

    /* GCC realigns the stack with an expression for the CFA, and says that bp is saved at bp. */
    if (saved && saved->kind == LOCATION_MEMORY && saved->base == architecture->fp)
        return !saved->offset;
    return saved && saved->kind == LOCATION_MEMORY && rule->cfa.kind == LOCATION_VALUE &&
           rule->cfa.base == architecture->fp && rule->cfa.offset == 2 * architecture->word_size;
}

/* A lazy stub pushes its number and jumps to the table's head, which pushes a word from memory. */
static bool plt_rule(const struct site *site, struct rule *rule)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct x86_instruction next;
    GElf_Shdr table;
    size_t i = 0;
    int pushed = 0;

    while (!module_section(site->module, sections[i], &table) ||
           site->address - table.sh_addr >= table.sh_size)
        if (++i == ARRAY_COUNT(sections))
            return false;

    uint64_t at = site->address - (site->address - table.sh_addr) % PLT_ENTRY_BYTES;
    for (; at <= site->address && decode_at(site->module, at, &next); at += next.length)
        pushed += is_indirect(&next, 6) +
                  (at < site->address && (next.opcode == 0x68 || is_indirect(&next, 6)));
    *rule = frameless_rule(site->architecture, pushed);
    return true;
}

/* A restorer as in musl: mov $15, %rax; syscall. The stack pointer is at a ucontext. */
static bool sigreturn_rule(const struct site *site, struct rule *rule)
{
    static const uint8_t saved[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
    static const char code[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
    uint64_t address = site->address + site->is_caller;

    if (!is_64_bit(site->module) || !has_bytes(site->module, address - (site->is_caller ? 0 : 7),
                                               address, code, sizeof(code) - 1))
        return false;
    *rule = rule_step(architecture_x86_64.sp, 40, architecture_x86_64.pc);
    rule->flags = RULE_SIGNAL_FRAME;
    for (size_t i = 0; i < ARRAY_COUNT(saved); i++)
        rule_saved_at(rule, saved[i], (int32_t)i * 8);
    return true;
}

/* Where a function that makecontext started returns to: mov %rbx, %rsp; mov (%rsp), %rdi. */
static bool context_start_rule(const struct site *site, struct rule *rule)
{
    if (!site->is_caller || !has_bytes(site->module, site->address + 1, site->address + 1,
                                       "\x48\x89\xdc\x48\x8b\x3c\x24", 7))
        return false;
    rule->kind = RULE_THREAD_START;
    return true;
}

/* glibc's clone has no CFI from its system call to "jz child; ret". Parent and child run that. */
static bool is_after_clone(const struct site *site)
{
    const char *system_call = is_64_bit(site->module) ? "\x0f\x05" : "\xcd\x80";

    return !site->is_caller &&
           has_bytes(site->module, site->address, site->address + 12, "\x74\x01\xc3", 3) &&
           has_bytes(site->module, site->address - 14, site->address - 2, system_call, 2);
}

/* The site's function, or else as much of its surroundings as one segment holds. */
static struct x86_code code_around(const struct site *site)
{
    struct code_range range;
    bool is_one_function = module_symbol_range(site->module, site->address, &range);

    if (!is_one_function) {
        uint64_t back = TRACE_REACH;

        while (back && code_at(site->module, site->address - back).left <= back)
            back /= 2;
        range =
            (struct code_range){.start = site->address - back, .end = site->address + TRACE_REACH};
    }

    struct cursor code = code_at(site->module, range.start);
    return (struct x86_code){
        .architecture = site->architecture,
        .code = code.at,
        .start = range.start,
        .size = code.left < range.end - range.start ? code.left : (size_t)(range.end - range.start),
        .is_one_function = is_one_function};
}

/* Tries each way to derive a rule, best first. Attempt n gets the nth rule that is found. */
static bool file_rule(const struct site *site, struct rule *rule)
{
    if (sigreturn_rule(site, rule) || context_start_rule(site, rule) || plt_rule(site, rule))
        return !site->attempt;

    struct x86_code code = code_around(site);
    uint64_t address = site->address + site->is_caller;
    unsigned to_skip = site->attempt;
    bool found = (code.is_one_function &&
                  x86_rule_from_entry(&code, address, site->is_caller, rule) && !to_skip--) ||
                 (x86_rule_to_return(&code, address, site->is_caller, rule) && !to_skip--);

    if (!found)
        *rule = frame_pointer_rule(site->architecture);
    if (is_after_clone(site))
        rule->flags |= RULE_AFTER_CLONE;
    return found || !to_skip;
}

/*
 * Generated code is not at hand. It usually keeps frame pointers; when interrupted it may have no
 * frame yet, or none at all, and what is on top of the stack decides.
 */
static bool generated_code_rule(const struct site *site, struct rule *rule)
{
    if (site->attempt > !site->is_caller)
        return false;
    *rule = site->attempt ? frameless_rule(site->architecture, 0)
                          : frame_pointer_rule(site->architecture);
    rule->methods = STACK_BY_FRAME_POINTER;
    if (!site->attempt && !site->is_caller)
        rule->flags = RULE_MAY_BE_FRAMELESS;
    return true;
}

static bool rule_without_cfi(const struct site *site, struct rule *rule)
{
    if (module_kind(site->module) == MODULE_JIT)
        return generated_code_rule(site, rule);
    return module_elf(site->module) && file_rule(site, rule);
}

const struct architecture architecture_x86_64 = {
    .id = ARCH_X86_64,
    .word_size = 8,
    .sp = 7,
    .pc = 16,
    .fp = 6,
    .link_register = NONE,
    .callee_saved = 0xf048, /* rbx, rbp, r12 to r15 */
    .tracked = 0x1ffff,
    .sampled_registers = sampled_64,
    .sampled_register_count = ARRAY_COUNT(sampled_64),
    .chain_return_offset = 8,
    .rule_without_cfi = rule_without_cfi,
    .follows_call = follows_call,
    .keeps_frame_pointer = keeps_frame_pointer,
    .calls_pointer_after = calls_pointer_after,
    .entry_code_size = entry_code_size,
};

const struct architecture architecture_x86_32 = {
    .id = ARCH_X86_32,
    .word_size = 4,
    .sp = 4,
    .pc = 8,
    .fp = 5,
    .link_register = NONE,
    .callee_saved = 0xe8, /* ebx, ebp, esi, edi */
    .tracked = 0x1ff,
    .sampled_registers = sampled_32,
    .sampled_register_count = ARRAY_COUNT(sampled_32),
    .chain_return_offset = 4,
    .rule_without_cfi = rule_without_cfi,
    .follows_call = follows_call,
    .keeps_frame_pointer = keeps_frame_pointer,
    .calls_pointer_after = calls_pointer_after,
    .entry_code_size = entry_code_size,
};
