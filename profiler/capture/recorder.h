/* A live recording: opens the counters on a target and passes named samples to a sink. */
#ifndef PMC_CAPTURE_RECORDER_H
#define PMC_CAPTURE_RECORDER_H

#include "internal/progress.h"
#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"
#include "profiler/source/rings/sampler.h"
#include "symbolize/module.h"

struct recorder_options {
    struct sampler_options sampling;
    struct module_search search;
};

struct recorder;

/*
 * Opens the counters, and enters the events, the facts and each fallback into the catalog.
 * A launched command is still held back. Borrows the target and the catalog.
 */
int recorder_open(const struct recorder_options *options, struct target *target,
                  struct catalog *catalog, struct recorder **recorder, struct error *error);

/* Starts the target and the sampling. Borrows the sink. Fails as target_start does. */
int recorder_start(struct recorder *recorder, struct sink *sink, struct error *error);

/*
 * Works for about 100 ms at most. Returns 1 while there is more to come, 0 once the target has
 * ended (or recorder_stop was called) and every sample has been passed on, or a negative errno.
 */
int recorder_step(struct recorder *recorder, struct error *error);

/* Stops sampling. Keep stepping to receive what was already sampled. */
void recorder_stop(struct recorder *recorder);

/* After the last step: reads the counters' totals, then finishes as resolver_finish does. */
int recorder_finish(struct recorder *recorder, bool with_lines, struct progress *progress,
                    struct error *error);

void recorder_free(struct recorder *recorder);

#endif
