/* 32-bit ARM, in ARM and Thumb state. */
#include <gelf.h>

#include "symbolize/unwind/architecture.h"
#include "symbolize/unwind/arm/landmarks.h"
#include "symbolize/unwind/rules/arm_file.h"

/* An AArch64 kernel gives a 32-bit task's registers in the same order. */
static const uint8_t sampled_registers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/*
 * The kernel knows only the APCS frame: r11 points at a saved pc, with lr, sp and the caller's r11
 * below it. In every other layout it takes some other word for the return address.
 */
static bool keeps_frame_pointer(const struct architecture *architecture, const struct rule *rule)
{
    const struct saved_at *fp = rule_location(rule, architecture->fp);
    const struct saved_at *lr = rule_location(rule, rule->return_register);

    return rule->cfa.kind == LOCATION_VALUE && rule->cfa.base == ARM_FP && fp && lr &&
           fp->kind == LOCATION_MEMORY && lr->kind == LOCATION_MEMORY &&
           (int64_t)rule->cfa.offset + fp->offset == -12 &&
           (int64_t)rule->cfa.offset + lr->offset == -4;
}

/* The walk's rules keep the return address in lr, but a signal frame holds both that and the pc. */
static void make_rule(const struct arm_frame *frame, struct rule *rule)
{
    bool restores_lr = frame->caller[ARM_LR].kind != ARM_LOST;
    int32_t above = frame->is_indirect ? frame->cfa_offset : 0;

    *rule = rule_step(frame->cfa_register, frame->cfa_offset, restores_lr ? ARM_PC : ARM_LR);
    /* A rule cannot add to a word that it loads, so its CFA is then the saved sp itself. */
    if (frame->is_indirect) {
        rule->cfa.kind = LOCATION_MEMORY;
        rule->cfa.offset = frame->cfa_slot;
        rule_restore(rule, ARM_SP, LOCATION_VALUE, REGISTER_CFA, above);
    }
    for (unsigned number = 0; number < ARM_REGISTER_COUNT; number++) {
        struct arm_place place = frame->caller[number];
        unsigned target = number == ARM_PC ? rule->return_register : number;

        if (place.kind == ARM_ON_STACK)
            rule_saved_at(rule, target, above + place.where);
        else if (place.kind == ARM_IN_REGISTER && (unsigned)place.where != target)
            rule_restore(rule, target, LOCATION_VALUE, (unsigned)place.where, 0);
        else if (place.kind == ARM_LOST && (ARM_BIT(number) & ARM_CALLEE_SAVED))
            rule_forget(rule, REGISTER_BIT(number));
    }
}

static bool adopt(enum arm_answer answer, const struct arm_frame *frame, struct rule *rule)
{
    if (answer == ARM_DECLINED || answer == ARM_FRAME_VARIES)
        return false;
    if (answer == ARM_THREAD_START || answer == ARM_OTHER_STACK) {
        rule->kind = answer == ARM_THREAD_START ? RULE_THREAD_START : RULE_STACK_SWITCH;
        return true;
    }
    make_rule(frame, rule);
    rule->flags = RULE_DOUBTFUL | (answer == ARM_SIGNAL_FRAME ? RULE_SIGNAL_FRAME : 0) |
                  (answer == ARM_EXCEPTION_FRAME ? RULE_MAY_BE_REWRITTEN : 0);
    rule->methods = answer == ARM_FROM_INSTRUCTIONS ? STACK_BY_INSTRUCTIONS : 0;
    return true;
}

/*
 * The kernel's pages have no file. Where [sigpage] keeps its two returns is random, so both frames
 * are tried: the smaller one finds no pc in the larger one, whose siginfo_t is zero there.
 */
static bool rule_in_kernel_page(const struct site *site, struct rule *rule)
{
    const uint32_t page_mask = 0xfff, first_leaf_helper = 0xfa0;
    const char *path = module_path(site->module);
    struct arm_frame frame;

    if (!strcmp(path, "[sigpage]") && site->attempt < 2) {
        frame = arm_signal_frame(site->attempt == 1);
        return adopt(ARM_SIGNAL_FRAME, &frame, rule);
    }
    /* Of the helpers, only the 64-bit compare-and-swap, which comes first, has a frame. */
    frame = arm_frame_at_entry();
    return !strcmp(path, "[vectors]") && !site->attempt && !site->is_caller &&
           (site->address & page_mask) >= first_leaf_helper &&
           adopt(ARM_FROM_INSTRUCTIONS, &frame, rule);
}

static bool rule_before_cfi(const struct site *site, struct rule *rule)
{
    struct arm_question question;
    struct arm_frame frame;

    return arm_question_about(site, &question) &&
           adopt(arm_recognize_landmark(&question, &frame), &frame, rule);
}

/* Each attempt takes the next of the ways that give an answer. */
static enum arm_answer find_frame(const struct site *site, const struct arm_question *question,
                                  struct arm_frame *frame)
{
    static enum arm_answer (*const ways[])(const struct arm_question *, struct arm_frame *) = {
        arm_derive_frame, arm_derive_if_skipped, arm_derive_in_other_set};
    struct arm_ehabi tables = arm_tables_of(site->module);
    enum arm_answer answer = arm_consult_tables(question, &tables, frame);
    unsigned passed = 0;

    for (size_t i = 0; answer == ARM_DECLINED || passed++ < site->attempt; i++) {
        if (i == ARRAY_COUNT(ways) || answer == ARM_FRAME_VARIES)
            return ARM_DECLINED;
        answer = ways[i](question, frame);
    }
    return answer;
}

static bool rule_without_cfi(const struct site *site, struct rule *rule)
{
    struct arm_question question;
    struct arm_frame frame;

    if (!arm_question_about(site, &question))
        return rule_in_kernel_page(site, rule);
    if (!adopt(find_frame(site, &question, &frame), &frame, rule))
        return false;
    /* A subroutine in assembly may leave its caller's frame pointer in a scratch register. */
    for (unsigned number = 0; rule->kind == RULE_STEP && number < ARM_SP; number++)
        if (!site->is_caller && (ARM_BIT(number) & ARM_SCRATCH))
            rule_restore(rule, number, LOCATION_VALUE, number, 0);
    if (arm_follows_clone(&question))
        rule->flags |= RULE_AFTER_CLONE;
    return true;
}

static bool agrees(const struct rule *rule, const struct arm_frame *frame)
{
    const struct saved_at *lr = rule_location(rule, rule->return_register);
    bool is_lr_saved = lr && lr->kind == LOCATION_MEMORY;

    return !frame->is_indirect && frame->cfa_register == rule->cfa.base &&
           frame->cfa_offset == rule->cfa.offset &&
           is_lr_saved == (frame->caller[ARM_PC].kind == ARM_ON_STACK);
}

/*
 * Clang describes no epilogue, so its rule for the body stays in force while sp rises. GCC, where
 * it saves registers by several stores, describes them all at the first.
 */
static void correct_cfi(const struct site *site, struct rule *rule)
{
    struct arm_question question;
    struct arm_frame frame;

    if (rule->kind != RULE_STEP || site->is_caller || !arm_question_about(site, &question) ||
        !arm_frame_is_changing(&question) ||
        arm_derive_frame(&question, &frame) != ARM_FROM_INSTRUCTIONS)
        return;
    if (!agrees(rule, &frame))
        adopt(ARM_FROM_INSTRUCTIONS, &frame, rule);
}

static uint64_t entry_code_size(struct module *module, uint64_t entry)
{
    struct arm_span code = arm_segment_at(module, entry);
    GElf_Ehdr header;

    return gelf_getehdr(module_elf(module), &header) ? arm_entry_code_size(&code, header.e_entry)
                                                     : 0;
}

static bool follows_call(const struct site *site)
{
    struct arm_span code = arm_segment_at(site->module, site->address);

    return !module_elf(site->module) || arm_follows_call(&code, site->address + 1 + site->is_thumb);
}

static bool register_above_sp(const struct site *site, unsigned number, int32_t *distance)
{
    struct arm_question question;

    return arm_question_about(site, &question) &&
           arm_register_above_sp(&question, number, distance);
}

const struct architecture architecture_arm = {
    .id = ARCH_ARM,
    .word_size = 4,
    .sp = ARM_SP,
    .pc = ARM_PC,
    .fp = ARM_FP,
    .link_register = ARM_LR,
    .callee_saved = 0x0ff0,
    .tracked = 0xffff,
    .has_thumb_bit = true,
    .chain_link_offset = -12,
    .chain_return_offset = -4,
    .sampled_registers = sampled_registers,
    .sampled_register_count = ARRAY_COUNT(sampled_registers),
    .rule_before_cfi = rule_before_cfi,
    .rule_without_cfi = rule_without_cfi,
    .correct_cfi = correct_cfi,
    .entry_code_size = entry_code_size,
    .follows_call = follows_call,
    .register_above_sp = register_above_sp,
    .keeps_frame_pointer = keeps_frame_pointer,
};
