/*
 * Follows every path from one instruction, taking each branch target once. Nothing says whether a
 * call returns, so the paths that have passed the fewest calls go first.
 */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_PATHS_H
#define PMC_SYMBOLIZE_UNWIND_ARM_PATHS_H

#include "symbolize/unwind/arm/embedded_data.h"
#include "symbolize/unwind/arm/symbolic.h"

#define ARM_MAX_WAITING_PATHS 128
#define ARM_STEADY_BRANCHES 1024
#define ARM_VISITED_SLOTS 4096
#define ARM_MOST_VISITED (ARM_VISITED_SLOTS * 3 / 4)

struct arm_path {
    uint32_t address; /* of its next instruction; bit 0 means Thumb */
    uint16_t calls;
    uint16_t delays;       /* its calls and system calls */
    uint16_t copies_of_sp; /* registers that it has set from sp */
    uint8_t if_then;       /* the state of its IT block */
    uint8_t assumed;       /* a condition that holds on it */
    bool is_after_call;

    struct arm_table cases; /* those still to take, when it waits at a switch */
    struct arm_machine machine;
};

/* A zeroed one is ready once `code` is set. It keeps what it finds out about one file. */
struct arm_paths {
    struct arm_path path;               /* the current one */
    struct arm_instruction instruction; /* its next, with the condition of its IT block */
    uint32_t written;                   /* the registers that the instruction writes */

    /* Set these after the start to let fetches skim, as far as the instruction at `skim_stop`. */
    bool skims;
    uint32_t skim_stop;
    uint32_t skimmed_from, skimmed_registers; /* by the last fetch, and by all */

    /* The head of the lowest loop that moves sp, of those met since the start; 0 if none. */
    uint32_t moving_loop;

    const struct arm_span *code;
    uint32_t call_clobbers;
    bool is_running, starts_after_call;
    unsigned steps_left, waiting_count, visited_count;
    struct arm_path waiting[ARM_MAX_WAITING_PATHS];
    uint32_t visited[ARM_VISITED_SLOTS];
    uint16_t used_slots[ARM_MOST_VISITED];
    struct arm_literals literals;
    uint32_t steady_branches[ARM_STEADY_BRANCHES]; /* a cache of those that close no moving loop */
};

enum arm_step {
    ARM_STEPPED,
    ARM_JUMPED, /* the path has ended at an indirect jump that is no switch */
};

void arm_paths_start(struct arm_paths *paths, uint32_t address, bool is_after_call,
                     uint32_t call_clobbers, unsigned most_steps);

/* Sets `path` and `instruction`. False when no path or no step is left. */
bool arm_paths_fetch(struct arm_paths *paths);

/* After each fetch, run the instruction or drop the path. `path` stays valid until the next. */
enum arm_step arm_paths_step(struct arm_paths *paths);
void arm_paths_abandon(struct arm_paths *paths);

#endif
