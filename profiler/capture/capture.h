/*
 * The life cycle of live sampling, for `record` and `top`: it drives a source, and passes named
 * samples to a sink. A capture makes one recording, or is cut into several that follow each other.
 *
 *     open, new_catalog, start, step ... CAPTURE_ENDED, finish, free
 *                                cut, step ... CAPTURE_AT_CUT, finish, new_catalog, continue, step
 * ...
 */
#ifndef PMC_CAPTURE_CAPTURE_H
#define PMC_CAPTURE_CAPTURE_H

#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"
#include "profiler/source/sampler_options.h"
#include "profiler/source/source.h"
#include "profiler/target/target.h"
#include "symbolize/module.h"

struct capture_options {
    struct sampler_options sampling;
    struct module_search search;
};

enum capture_status {
    CAPTURE_ENDED, /* sampling is over, and every sample has been passed on */
    CAPTURE_RUNNING,
    CAPTURE_AT_CUT, /* every sample from before the cut has been passed on */
};

struct capture;

/* Opens a source on the target, which it borrows. A launched command is still held back. */
int capture_open(const struct capture_options *options, struct target *target,
                 struct capture **capture, struct error *error);

/* The same with a source of the caller's, which it takes over even when it fails. */
int capture_new(struct source *source, const struct module_search *search, struct target *target,
                struct capture **capture, struct error *error);

/*
 * A catalog for the next recording, with the events, the facts and each fallback. The caller owns
 * it. NULL when memory runs out.
 */
struct catalog *capture_new_catalog(const struct capture *capture);

/*
 * Starts the target and the sampling, and raises the calling thread's priority until sampling is
 * over. Borrows the catalog and the sink until capture_finish. Fails as target_start does.
 */
int capture_start(struct capture *capture, struct catalog *catalog, struct sink *sink,
                  struct error *error);

/* Works or waits for about 100 ms at most. Returns an enum capture_status, or a negative errno. */
int capture_step(struct capture *capture, struct error *error);

/* Ends the recording at this moment, while sampling goes on. Keep stepping to reach the cut. */
int capture_cut(struct capture *capture, struct error *error);

/* Ends sampling. Keep stepping to receive what was already sampled. */
void capture_stop(struct capture *capture);

/* At a cut or at the end: completes the recording's totals, warnings, names and lines. */
int capture_finish(struct capture *capture, bool with_lines, struct progress *progress,
                   struct error *error);

/* After finishing at a cut: goes on into the next recording, borrowing as capture_start does. */
int capture_continue(struct capture *capture, struct catalog *catalog, struct sink *sink,
                     struct error *error);

void capture_free(struct capture *capture);

#endif
