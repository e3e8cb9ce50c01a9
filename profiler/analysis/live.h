/*
 * A sink for watching a running target: weights by function and by call, which fade with age.
 * It keeps no stack ids, so the stack table may be emptied under it.
 */
#ifndef PMC_ANALYSIS_LIVE_H
#define PMC_ANALYSIS_LIVE_H

#include "internal/map.h"
#include "profiler/analysis/sample_quality.h"

/* The weight of all stacks that contain a given function or call. */
struct live_weight {
    double weight;
    uint64_t last_sample; /* so that recursion counts once */
};

struct live_function {
    double self;
    struct live_weight total;
};

struct live_event {
    VEC(struct live_function) functions; /* by the catalog's id; later ones may be missing */
    struct id_map call_ids;              /* callee << 32 | caller, in the order of `calls` */
    VEC(struct live_weight) calls;
    double weight, samples;
    struct sample_quality quality; /* never fades */
};

struct live_profile {
    struct sink sink;
    const struct catalog *catalog;
    VEC(struct live_event) events;
    uint64_t half_life; /* nanoseconds; 0 keeps the weights. It may change at any time */
    uint64_t time;      /* that the weights are faded to, on the samples' clock */
    double span;        /* the nanoseconds that the weights cover, faded alike */
    uint64_t sample_count;
};

/* Borrows the catalog, which must have all its events. NULL when memory runs out. */
struct live_profile *live_profile_new(const struct catalog *catalog);
void live_profile_free(struct live_profile *profile);

/* Fades the weights to a later time. A sample weighs by when it was taken, not when it arrives. */
void live_profile_advance(struct live_profile *profile, uint64_t time);

/* Starts afresh. */
void live_profile_clear(struct live_profile *profile);

struct live_row {
    uint32_t function;
    double self, total;
};

typedef VEC(struct live_row) live_rows;

/*
 * These replace the rows, heaviest first, and leave out what has faded away. They return 0 or
 * -ENOMEM. A caller's `total` is the weight of its calls to `callee`, and its `self` is 0.
 * The caller NO_ID stands for stacks that are truncated above the callee.
 */
int live_functions(const struct live_event *event, bool by_total, live_rows *rows);
int live_callers(const struct live_event *event, uint32_t callee, live_rows *rows);

#endif
