/*
 * The two ways to read a frame off the instructions: from the site on to a return, and from a
 * prologue down to the site. Bit 0 of every address means Thumb.
 */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_SEARCH_H
#define PMC_SYMBOLIZE_UNWIND_ARM_SEARCH_H

#include "symbolize/unwind/arm/paths.h"

struct arm_site {
    uint32_t address;
    bool is_caller; /* the address is a return address; else its instruction is about to run */
};

enum arm_exit {
    ARM_NO_EXIT,
    ARM_EXIT_BY_JUMP,     /* through a register: a tail call, or else a computed goto */
    ARM_EXIT_OF_HELPER,   /* a return that leaves r4-r11 changed, as assembly's subroutines may */
    ARM_EXIT_BY_PROLOGUE, /* the path saves lr and never returns */
    ARM_EXIT_BY_RETURN,
};

struct arm_exit_path {
    enum arm_exit exit;
    struct arm_frame frame;
    uint32_t copies_of_sp; /* registers that the path sets from sp, as a prologue does */
    bool loses_registers;  /* some path returns with r4-r11 changed */
    bool loses_sp;         /* some path jumps away with an sp that it cannot trace to this stack */
    bool meets_moving_loop;
};

enum arm_care {
    ARM_SKIM,
    ARM_EVERY_INSTRUCTION,
    ARM_CALLS_KEEP_SCRATCH, /* and assembly may keep its frame pointer in r2, r3 or ip across calls
                             */
};

struct arm_exit_path arm_search_to_return(struct arm_paths *paths, struct arm_site site,
                                          enum arm_care care);

enum arm_arrival {
    ARM_NO_ARRIVAL,
    ARM_MAY_ARRIVE, /* no path leads to the site, but a computed goto might */
    ARM_ARRIVES,
};

/* Where a search from a prologue begins. */
struct arm_entry {
    uint32_t address;
    uint32_t end;        /* of the function; 0 if the address is only that of a push */
    bool ends_in_switch; /* of stacks; then the address is the function's first, even with no end */
};

#define ARM_RUN_MAP_SIZE 0x10000U /* bytes of code */
#define ARM_KEPT_RUNS 6

/* What following every path from a prologue has shown. */
struct arm_run {
    struct arm_entry entry;
    bool sp_varies; /* the body moves sp, so only a frame pointer will do */
    bool allocates; /* it sets sp to what is not a known place in the frame, as alloca does */
    bool saves_lr, returns, calls;
    bool has_body, has_computed_goto;
    int32_t spilled; /* how far above the entry's sp it returns */
    uint32_t changed;
    uint32_t moving_loop;                  /* as in struct arm_paths */
    struct arm_machine body;               /* at the first call or computed goto */
    struct arm_machine computed_goto;      /* at the first */
    uint32_t last_site;                    /* the highest that was found to be in this function */
    uint32_t map_used;                     /* in bytes */
    uint8_t map[ARM_RUN_MAP_SIZE / 2 / 4]; /* how each halfword was first reached, in two bits */
};

/*
 * The working memory for one file, about 300 KB, of which little is touched in a small one. A
 * zeroed one is ready. An interpreter's loop has hundreds of sites, so long runs are kept for the
 * next.
 */
struct arm_search {
    struct arm_paths paths;
    struct arm_run runs[ARM_KEPT_RUNS + 1];
    unsigned next_run;          /* the one that is not kept */
    struct arm_machine arrived; /* at the site of the last search that got there */
    bool arrived_with_fixed_frame;
    struct {
        uint32_t start, push, site;
    } last_function; /* of arm_function_start */
};

/* `frame` may be NULL, which lets the search stop as soon as it reaches the site. */
enum arm_arrival arm_search_from_prologue(struct arm_search *search, struct arm_entry entry,
                                          struct arm_site site, struct arm_frame *frame);

/* The same without a symbol: tries the pushes before the site, and gives the one that led to it. */
enum arm_arrival arm_search_from_pushes(struct arm_search *search, struct arm_site site,
                                        struct arm_frame *frame, uint32_t *push);

/* The last push before `address` that could begin a prologue; 0 if it may be data, or is missing.
 */
uint32_t arm_nearest_push(struct arm_paths *paths, uint32_t address);

/* How far a function lowered sp, to spill its arguments, before the push at `address`. */
uint32_t arm_spilled_arguments(const struct arm_span *code, uint32_t address);

#endif
