/* What `top` shows on a terminal, and what its keys do. */
#ifndef PMC_CLI_TOP_SCREEN_H
#define PMC_CLI_TOP_SCREEN_H

#include "profiler/analysis/live.h"

/* Zeroed but for the profile at first. */
struct top_screen {
    struct live_profile *profile;
    uint64_t half_life; /* the profile's, whenever the user has not turned the decay off */
    bool wants_to_quit;

    uint32_t event;
    bool by_total;
    bool shows_notices;
    VEC(uint32_t) opened; /* the function whose callers are shown, after those that led to it */
    live_rows rows;
    size_t cursor, first_row;
    bool follows_function; /* the cursor stays on its function as the order changes */
};

/* Handles the keys that wait, and draws if there were any or `is_stale`. Returns 0 or -ENOMEM. */
int top_screen_update(struct top_screen *top, bool is_stale);
void top_screen_free(struct top_screen *top);

#endif
