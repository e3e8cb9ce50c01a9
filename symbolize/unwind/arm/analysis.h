/*
 * The frame at one place in ARM or Thumb code, from its bytes and what little else is known.
 * Nothing here allocates, and a search takes a bounded number of steps.
 */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_ANALYSIS_H
#define PMC_SYMBOLIZE_UNWIND_ARM_ANALYSIS_H

#include "symbolize/unwind/arm/ehabi.h"
#include "symbolize/unwind/arm/search.h"

/* Bit 0 of `site.address` and `function.address` means Thumb. */
struct arm_question {
    struct arm_search *search; /* the same for every question about one file */
    struct arm_span code;
    struct arm_site site;
    struct arm_entry function; /* its symbol's range, or zeros */
    int set_evidence; /* for the set in `site`, as from arm_instruction_set_evidence; or INT_MAX */
};

/* A sampled pc has no Thumb bit: this gives it that of the symbol, or else the likelier one. */
struct arm_question arm_question(struct arm_search *search, struct arm_span code,
                                 struct arm_site site, struct arm_entry function);

enum arm_answer {
    ARM_DECLINED,
    ARM_FROM_TABLES,
    ARM_FROM_INSTRUCTIONS,
    ARM_SIGNAL_FRAME,    /* the frame holds every register of the interrupted code */
    ARM_EXCEPTION_FRAME, /* the frame is right only until the exception's unwinder changes it */
    ARM_THREAD_START,    /* there is no frame */
    ARM_OTHER_STACK,     /* sp already points into the stack that the code is about to jump to */
    ARM_FRAME_VARIES, /* a loop moves sp, so no rule is right and no second guess is worth making */
};

/* From the tables; from the instructions in a prologue or epilogue, where the tables mislead. */
enum arm_answer arm_consult_tables(const struct arm_question *question,
                                   const struct arm_ehabi *tables, struct arm_frame *frame);

/* From the instructions alone. */
enum arm_answer arm_derive_frame(const struct arm_question *question, struct arm_frame *frame);

/* Second guesses at a sampled site, for when the first gives no caller. */
enum arm_answer arm_derive_in_other_set(const struct arm_question *question,
                                        struct arm_frame *frame);

/* As if a conditional change of sp, just before the site, had not run. The flags are not known. */
enum arm_answer arm_derive_if_skipped(const struct arm_question *question, struct arm_frame *frame);

/* How far a register lies above sp at the site, if the prologue fixes that. */
bool arm_register_above_sp(const struct arm_question *question, unsigned number, int32_t *distance);

/* Whether an interrupted site lies where compilers' CFI is known to be out of step. */
bool arm_frame_is_changing(const struct arm_question *question);

#endif
