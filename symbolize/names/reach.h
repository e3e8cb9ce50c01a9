/* Finds how far a function extends by following its jumps from its first instruction. */
#ifndef PMC_SYMBOLIZE_NAMES_REACH_H
#define PMC_SYMBOLIZE_NAMES_REACH_H

#include "symbolize/elf/image.h"

struct reach {
    uint64_t start, limit; /* jumps that leave this range are not followed */
    bool is_thumb;
    bool mode_is_known;   /* otherwise the code decides between ARM and Thumb */
    uint32_t longest_gap; /* the function ends before a longer run of bytes that are not reached */

    /* The results. */
    uint64_t end;
    bool jumps_indirectly; /* so more may be reached than was found */
};

/* Returns 0 or -ENOMEM. */
int reach_follow(struct reach *reach, const struct image *image);

#endif
