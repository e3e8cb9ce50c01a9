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
    bool loses_sp;         /* some path jumps away with an sp that it cannot trace to this stack */
};

/* Assembly may keep its frame pointer in r2, r3 or ip, if `calls_keep_scratch` registers intact. */
struct arm_exit_path arm_search_to_return(struct arm_paths *paths, struct arm_site site,
                                          bool calls_keep_scratch);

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

/* `frame` may be NULL, which lets the search stop as soon as it reaches the site. */
enum arm_arrival arm_search_from_prologue(struct arm_paths *paths, struct arm_entry entry,
                                          struct arm_site site, struct arm_frame *frame);

/* The same without a symbol: tries the pushes before the site, and gives the one that led to it. */
enum arm_arrival arm_search_from_pushes(struct arm_paths *paths, struct arm_site site,
                                        struct arm_frame *frame, uint32_t *push);

/* How far a function lowered sp, to spill its arguments, before the push at `address`. */
uint32_t arm_spilled_arguments(const struct arm_span *code, uint32_t address);

#endif
