/*
 * The frame at one place in ARM or Thumb code, from its bytes and what little else is known.
 * Nothing here allocates; a search takes about 60 KB of stack and a bounded number of steps.
 */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_ANALYSIS_H
#define PMC_SYMBOLIZE_UNWIND_ARM_ANALYSIS_H

#include "symbolize/unwind/arm/ehabi.h"
#include "symbolize/unwind/arm/search.h"

/* Bit 0 of `site.address` and `function.address` means Thumb. */
struct arm_question {
    struct arm_span code;
    struct arm_site site;      /* only a caller's bit 0 is read: a sampled pc has none */
    struct arm_entry function; /* its symbol's range, or zeros */
};

enum arm_answer {
    ARM_DECLINED,
    ARM_FROM_TABLES,
    ARM_FROM_INSTRUCTIONS,
    ARM_SIGNAL_FRAME, /* the frame holds every register of the interrupted code */
    ARM_THREAD_START, /* there is no frame */
};

/* Code whose frame is the kernel's doing: a signal handler's return, and a thread's start. */
enum arm_answer arm_recognize_landmark(const struct arm_question *question,
                                       struct arm_frame *frame);

/* The length of the code at a program's entry point. */
uint32_t arm_entry_code_size(const struct arm_span *code, uint32_t entry);

/* What the kernel pushes for a handler, with or without a siginfo_t. */
struct arm_frame arm_signal_frame(bool has_siginfo);

/* From the tables; from the instructions in a prologue or epilogue, where the tables mislead. */
enum arm_answer arm_consult_tables(const struct arm_question *question,
                                   const struct arm_ehabi *tables, struct arm_frame *frame);

/* From the instructions alone. */
enum arm_answer arm_derive_frame(const struct arm_question *question, struct arm_frame *frame);

/* Whether an interrupted site lies where compilers' CFI is known to be out of step. */
bool arm_frame_is_changing(const struct arm_question *question);

/* Whether the site runs in both threads, just after the system call that makes the second. */
bool arm_follows_clone(const struct arm_question *question);

#endif
