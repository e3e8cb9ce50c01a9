/* Gets the recorder's threads onto a busy CPU sooner, as far as the user's rights allow. */
#ifndef PMC_CAPTURE_PRIORITY_H
#define PMC_CAPTURE_PRIORITY_H

#include <stdbool.h>
#include <stdint.h>

#include "internal/clock.h"

/* Without privilege, a thread may be preempted once it has run this long. */
#define SHORT_SLICE (NS_PER_MS / 2)

/* A zeroed one has changed nothing. */
struct priority {
    bool is_raised, has_short_slice;
    int usual_nice;
};

/* Affects the calling thread and those that it starts, but not a command that was forked earlier.
 */
void priority_raise(struct priority *priority);
void priority_restore(struct priority *priority);

#endif
