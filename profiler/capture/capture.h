/*
 * The life cycle of live sampling, for `record` and `top`: it drives a source, and passes named
 * samples to a sink. A capture makes one recording, or is cut into several that follow each other.
 *
 *     one recording:  open, new_catalog, start, step until CAPTURE_ENDED, seal, name, free
 *     at each cut:    cut, step until CAPTURE_AT_CUT, seal, name, new_catalog, continue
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
    bool runs_for_long; /* at a low rate, it then trades promptness for fewer wake-ups */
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
 * over. Borrows the catalog and the sink until they are sealed and named. Fails as target_start
 * does.
 */
int capture_start(struct capture *capture, struct catalog *catalog, struct sink *sink,
                  struct error *error);

/* Works or waits for about 100 ms at most. Returns an enum capture_status, or a negative errno. */
int capture_step(struct capture *capture, struct error *error);

/*
 * With `runs_for_long`, a step may wait for up to a second, unless a cut or a mark is under way.
 * This keeps it from waiting past a time of monotonic_ns at which the caller has work; 0 for none.
 */
void capture_wake_at(struct capture *capture, uint64_t time);

/* A step that waits also ends when this descriptor is readable. -1 for none. */
void capture_wake_on(struct capture *capture, int fd);

/* Switches sampling off or on again. Tasks and mappings are followed meanwhile. */
int capture_pause(struct capture *capture, bool is_paused, struct error *error);
bool capture_is_paused(const struct capture *capture);

/* Keeps the text in the recording, with the time of this call. */
int capture_mark(struct capture *capture, const char *text, struct error *error);

/* Ends the recording at this moment, while sampling goes on. Keep stepping to reach the cut. */
int capture_cut(struct capture *capture, struct error *error);

/* Ends sampling. Keep stepping to receive what was already sampled. */
void capture_stop(struct capture *capture);

/* At a cut or at the end: completes the recording's samples, totals and warnings. */
int capture_seal(struct capture *capture, struct error *error);

/*
 * Then: completes its names and lines, as namer_finish does. That can take seconds, so at a cut a
 * forked child may do it instead, on its copy of the capture, which it may use for nothing else.
 */
int capture_name(struct capture *capture, bool with_lines, struct progress *progress,
                 struct error *error);

static inline int capture_finish(struct capture *capture, bool with_lines,
                                 struct progress *progress, struct error *error)
{
    int result = capture_seal(capture, error);

    return result ? result : capture_name(capture, with_lines, progress, error);
}

/* After sealing at a cut: goes on into the next recording, borrowing as capture_start does. */
int capture_continue(struct capture *capture, struct catalog *catalog, struct sink *sink,
                     struct error *error);

/* For a forked child, which has no samples to keep up with. */
void capture_restore_priority(struct capture *capture);

void capture_free(struct capture *capture);

#endif
