#include "symbolize/unwind/rules/x86_known.h"

#include "symbolize/unwind/rules/x86_file.h"

#define PLT_ENTRY_BYTES 16
#define RETPOLINE_HEAD_BYTES 48
#define RETPOLINE_JUMP "\x4c\x89\x1c\x24\xc3" /* mov %r11, (%rsp); ret */
#define MAX_CHILD_BYTES 32
#define MAX_LANDING_BYTES 160
#define MAX_SCHEDULED_INSTRUCTIONS 16

struct rule x86_frameless_rule(const struct architecture *architecture, int pushed)
{
    struct rule rule =
        rule_step(architecture->sp, (pushed + 1) * architecture->word_size, architecture->pc);

    rule.flags = RULE_DOUBTFUL;
    rule_saved_at(&rule, architecture->pc, -architecture->word_size);
    return rule;
}

static bool find_plt(const struct site *site, GElf_Shdr *table)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

    for (size_t i = 0; i < ARRAY_COUNT(sections); i++)
        if (module_section(site->module, sections[i], table) &&
            site->address - table->sh_addr < table->sh_size)
            return true;
    return false;
}

bool x86_is_in_plt(const struct site *site)
{
    GElf_Shdr table;

    return find_plt(site, &table);
}

/* A lazy stub pushes its number, or mold's head does. Then the head pushes a word from memory. */
static int pushed_in_plt(const struct site *site, uint64_t table)
{
    uint64_t offset = site->address - table;
    uint64_t at = site->address - offset % PLT_ENTRY_BYTES;
    struct x86_instruction next;
    int pushed = 0;

    /* With lld's -z retpolineplt, lazy entries are twice as long. */
    if (X86_HAS_BYTES(site->module, table + 32, table + 32, RETPOLINE_JUMP))
        at = offset < RETPOLINE_HEAD_BYTES
                 ? table
                 : site->address - (offset - RETPOLINE_HEAD_BYTES) % (2 * PLT_ENTRY_BYTES);
    for (; at <= site->address && x86_decode_at(site->module, at, &next); at += next.length) {
        bool pushes_memory = next.opcode == 0xff && (next.reg & 7) == 6;

        if (pushes_memory && !pushed)
            pushed++;
        if (at < site->address && (pushes_memory || next.opcode == 0x68 || next.opcode == 0x53))
            pushed++;
    }
    return pushed;
}

static bool plt_rule(const struct site *site, struct rule *rule)
{
    GElf_Shdr table;

    if (!find_plt(site, &table))
        return false;
    /* A stub calls the retpoline, or the head does after two pushes. */
    if (X86_HAS_BYTES(site->module, site->address - 4, site->address, RETPOLINE_JUMP)) {
        if (site->attempt < 2)
            *rule = x86_frameless_rule(site->architecture, site->attempt ? 3 : 1);
    } else if (!site->attempt) {
        *rule = x86_frameless_rule(site->architecture, pushed_in_plt(site, table.sh_addr));
    }
    return true;
}

/* A restorer as in musl: mov $15, %rax; syscall. The stack pointer is at a ucontext. */
static bool sigreturn_rule(const struct site *site, struct rule *rule)
{
    static const uint8_t saved[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
    uint64_t address = site->address + site->is_caller;

    if (!x86_is_64_bit(site->module) ||
        !X86_HAS_BYTES(site->module, address - (site->is_caller ? 0 : 7), address,
                       "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"))
        return false;
    if (site->attempt)
        return true;
    *rule = rule_step(site->architecture->sp, 40, site->architecture->pc);
    rule->flags = RULE_SIGNAL_FRAME;
    for (size_t i = 0; i < ARRAY_COUNT(saved); i++)
        rule_saved_at(rule, saved[i], (int32_t)i * 8);
    return true;
}

/* Where a function that makecontext started returns to: mov %rbx, %rsp; mov (%rsp), %rdi. */
static bool is_context_start(const struct site *site)
{
    return X86_HAS_BYTES(site->module, site->address - 24, site->address + site->is_caller,
                         "\x48\x89\xdc\x48\x8b\x3c\x24");
}

/* musl's clone: the system call; test %eax, %eax; jnz parent. The child then clears bp. */
static bool is_in_child_of_clone(const struct site *site)
{
    const char *parting =
        x86_is_64_bit(site->module) ? "\x0f\x05\x85\xc0\x75" : "\xcd\x80\x85\xc0\x75";

    for (uint64_t child = site->address; site->address - child < MAX_CHILD_BYTES; child--) {
        if (!x86_has_bytes(site->module, child - 6, child - 6, parting, 5))
            continue;

        struct cursor length = x86_code_at(site->module, child - 1);
        return site->address - child < cursor_u8(&length) &&
               X86_HAS_BYTES(site->module, child, child + 2, "\x31\xed");
    }
    return false;
}

bool x86_known_rule(const struct site *site, struct rule *rule)
{
    if (is_context_start(site) || is_in_child_of_clone(site)) {
        rule->kind = RULE_THREAD_START;
        return true;
    }
    return sigreturn_rule(site, rule) || plt_rule(site, rule);
}

bool x86_is_after_clone(const struct site *site)
{
    const char *system_call = x86_is_64_bit(site->module) ? "\x0f\x05" : "\xcd\x80";
    uint64_t at = site->address;

    /* glibc goes on with "jz child; ret", and musl with "jnz parent; xor %ebp, %ebp". */
    return !site->is_caller && x86_has_bytes(site->module, at - 14, at - 2, system_call, 2) &&
           (X86_HAS_BYTES(site->module, at, at + 12, "\x74\x01\xc3") ||
            X86_HAS_BYTES(site->module, at + 2, at + 6, "\x31\xed"));
}

/*
 * libgcc lands an exception by overwriting its own saved registers and return address with those of
 * the frame that catches it, and then `pop %rcx; jmp *%rcx`. Only such a function saves ax.
 */
static bool is_landing(const struct site *site, const struct rule *rule)
{
    uint64_t next = site->address + 1;

    /* The search for the handler comes just before, and its result is compared with 7. */
    return rule_location(rule, 0) && !(rule->flags & RULE_SIGNAL_FRAME) &&
           X86_HAS_BYTES(site->module, site->address, site->address + MAX_LANDING_BYTES,
                         "\x59\xff\xe1") &&
           !(site->is_caller && X86_HAS_BYTES(site->module, next, next, "\x83\xf8\x07"));
}

/* In swapcontext, from `mov 0xa0(%rdx), %rsp` up to its push of the new return address. */
static bool has_swapped_stacks(const struct site *site, const struct rule *rule)
{
    return !site->is_caller && rule->cfa.base == site->architecture->sp &&
           X86_HAS_BYTES(site->module, site->address - 41, site->address - 7,
                         "\x48\x8b\xa2\xa0\0\0\0\x48\x8b\x9a\x80\0\0\0");
}

/* Whether the code ahead sets bp from sp, or sp from a spare register, before it pops bp. */
static bool has_callers_bp(const struct site *site)
{
    struct x86_instruction next;
    uint64_t at = site->address;

    for (int i = 0; i < MAX_SCHEDULED_INSTRUCTIONS && x86_decode_at(site->module, at, &next); i++) {
        if (next.opcode == 0x89 && next.reg == X86_SP && next.rm == X86_BP)
            return true;
        if (next.opcode == 0x8d && next.reg == X86_SP)
            return next.base != X86_BP && next.base != X86_SP;
        if ((next.opcode == 0x5d && next.in_opcode == X86_BP) || next.opcode == 0xc9 /* leave */ ||
            x86_ends_run(&next))
            break;
        at += next.length;
    }
    return false;
}

/*
 * Where GCC realigns the stack, it keeps the CFA in a spare register and says that the others are
 * saved relative to bp. It still says so once the epilogue has restored bp, and older releases say
 * so just before the prologue sets it. Believing that would skip a caller of the same kind.
 */
static bool is_outside_realigned_frame(const struct site *site, const struct rule *rule)
{
    unsigned bp = site->architecture->fp;
    const struct saved_at *saved = rule_location(rule, bp);

    return !site->is_caller && saved && saved->kind == LOCATION_MEMORY && saved->base == bp &&
           rule->cfa.kind == LOCATION_VALUE && rule->cfa.base != bp &&
           (rule->cfa.base == site->architecture->sp || has_callers_bp(site));
}

void x86_correct_cfi(const struct site *site, struct rule *rule)
{
    if (rule->kind != RULE_STEP)
        return;
    if (is_context_start(site)) {
        *rule = (struct rule){.kind = RULE_THREAD_START};
    } else if (has_swapped_stacks(site, rule)) {
        *rule = (struct rule){.kind = RULE_STACK_SWITCH};
    } else if (is_landing(site, rule)) {
        rule->flags |= RULE_NEEDS_CONFIRMED_CALL;
        rule_forget(rule, site->architecture->callee_saved);
    } else if (is_outside_realigned_frame(site, rule)) {
        *rule = rule_step(rule->cfa.base, rule->cfa.offset, site->architecture->pc);
        rule_saved_at(rule, site->architecture->pc, -site->architecture->word_size);
    }
}
