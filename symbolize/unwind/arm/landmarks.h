/* Code whose frame no compiler made, recognised by its instructions. */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_LANDMARKS_H
#define PMC_SYMBOLIZE_UNWIND_ARM_LANDMARKS_H

#include "symbolize/unwind/arm/analysis.h"

/* A signal handler's return, the start of a thread or a fiber, or libgcc's call of its unwinder. */
enum arm_answer arm_recognize_landmark(const struct arm_question *question,
                                       struct arm_frame *frame);

/* What the kernel pushes for a handler, with or without a siginfo_t. */
struct arm_frame arm_signal_frame(bool has_siginfo);

/* The length of the code at a program's entry point. */
uint32_t arm_entry_code_size(const struct arm_span *code, uint32_t entry);

/* Whether the site runs in both threads, just after the system call that makes the second. */
bool arm_follows_clone(const struct arm_question *question);

#endif
