/* How long work reports where it is, and learns that the user wants it to stop. */
#ifndef PMC_INTERNAL_PROGRESS_H
#define PMC_INTERNAL_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
    /* Cheap enough to call thousands of times a second. `total` is 0 when unknown. */
    bool (*keep_going)(struct progress *self, const char *activity, uint64_t done, uint64_t total);
};

/* `progress` may be NULL. */
static inline bool progress_keep_going(struct progress *progress, const char *activity,
                                       uint64_t done, uint64_t total)
{
    return !progress || progress->keep_going(progress, activity, done, total);
}

#endif
