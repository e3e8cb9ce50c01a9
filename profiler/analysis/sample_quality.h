/* How far one event's samples can be trusted: the counts, and what the user must be told. */
#ifndef PMC_ANALYSIS_SAMPLE_QUALITY_H
#define PMC_ANALYSIS_SAMPLE_QUALITY_H

#include "profiler/model/catalog.h"
#include "profiler/model/cost.h"
#include "profiler/model/sink.h"

/* Samples whose stacks end for one reason in modules of one name. */
struct truncation {
    uint32_t module; /* of the outermost frame */
    enum stack_end end;
    uint64_t samples;
};

/* How a stack was unwound, from the surest means to the weakest. */
enum stack_means {
    MEANS_TABLES,
    MEANS_INSTRUCTIONS,
    MEANS_FRAME_POINTERS,
    MEANS_JOINING,
    MEANS_COUNT,
};

/* It does not grow with the number of samples, so a recorder can keep one. Zeroed, it is empty. */
struct sample_quality {
    struct cost shown;    /* the samples that the fields below describe */
    struct cost recorded; /* the same, and what filters left out */
    struct cost preempted;
    struct cost unwound;               /* those of `shown` for which a stack was taken */
    struct cost whole_by[MEANS_COUNT]; /* the whole stacks, by the weakest means that each needed */
    bool weighs_stacks;                /* see sample_quality_whole_share */
    uint64_t ends[STACK_END_COUNT];    /* in samples, as are the next four */
    uint64_t by_frame_pointer, by_joining, by_instructions, unconfirmed_joins;
    VEC(struct truncation) truncations;
};

/* Counts `cost` worth of samples like this one. Returns 0 or -ENOMEM. */
int sample_quality_add(struct sample_quality *quality, const struct catalog *catalog,
                       const struct sample *sample, const struct cost *cost);
void sample_quality_free(struct sample_quality *quality);

/*
 * The share of stacks that reached their thread's start. A sample for which none was taken, such as
 * a sampled wait for a CPU, counts neither way. Except for times, they count by their weight: at a
 * frequency, the first samples of a counter have a period of 1, and stand for nothing.
 */
double sample_quality_whole_share(const struct sample_quality *quality);

/* Any part's share, counted in the same way. */
double sample_quality_share(const struct sample_quality *quality, const struct cost *part);

/* The share of the counter's own total that samples explain. Negative when unknown. */
double sample_quality_coverage(const struct sample_quality *quality,
                               const struct event_info *event);

/*
 * Adds a notice, with cause and remedy, for each thing that makes the event's figures less than
 * the truth: no samples, loss, throttling, low coverage, truncated stacks. Returns 0 or -ENOMEM.
 */
int sample_quality_explain(const struct sample_quality *quality, const struct catalog *catalog,
                           uint32_t event, struct notices *notices);

/* One word, such as "copy_exhausted". */
const char *stack_end_name(enum stack_end end);

#endif
