/*
 * Where `record` puts its samples: one file, a series of files, or the flight recorder's memory.
 *
 * The last two cut the capture. Reading the lines of a large program takes seconds and much memory,
 * so a forked child completes the recording that was cut off, while this process goes on sampling.
 * There is one such child at a time; a cut that falls due meanwhile waits for it.
 */
#ifndef PMC_CLI_DESTINATION_H
#define PMC_CLI_DESTINATION_H

#include "profiler/cli/push/uploader.h"
#include "profiler/cli/record/draft.h"
#include "profiler/cli/record/record_options.h"

struct destination;

struct destination_ops {
    /* Gives the new `draft` a place to be written to. */
    int (*begin)(struct destination *self, struct error *error);

    /* Once the command has really started. May be NULL. */
    int (*confirm)(struct destination *self, struct error *error);

    /* After the last sample, when `draft` has its names and lines: completes it, and sums up. */
    int (*end)(struct destination *self, struct error *error);

    void (*free)(struct destination *self);

    /* The rest are NULL where the capture is never cut. */
    bool (*wants_cut)(struct destination *self, uint64_t now);

    /* At a cut, when the draft has just become `previous`. */
    void (*set_aside)(struct destination *self);

    /* In the child, once `previous` is complete. May be NULL. */
    int (*follow_up)(struct destination *self, struct error *error);

    /* When the child has ended, or if there was nothing for one to do. */
    void (*retire)(struct destination *self, bool succeeded);
};

/* An implementation embeds this as its first member. */
struct destination {
    const struct destination_ops *ops;
    const struct record_options *options;
    struct capture *capture;
    struct uploader *uploader; /* borrowed; told of each finished file */
    struct draft *draft;
    struct draft *previous; /* while the child completes it */
    size_t notices_shown;   /* of `draft` */

    uint64_t cut_time; /* of the latest cut, on monotonic_ns; at first, when sampling begins */
    uint64_t due;      /* when wants_cut is next to be asked at the latest, or 0 */
    bool is_cutting;
    bool snapshot_is_wanted;
    bool is_snapshot; /* the cut that is under way, or being completed, was asked for */
    int32_t child;
};

/* Makes the first draft, and borrows the capture until destination_finish. */
int destination_prepare(struct destination *destination, struct capture *capture,
                        struct error *error);

/* Call it once the capture has started. */
int destination_confirm(struct destination *destination, struct error *error);

/* Call it after each step of the capture but the last, with that step's status. */
int destination_step(struct destination *destination, int status, struct error *error);

static inline bool destination_takes_snapshots(const struct destination *destination)
{
    return destination->ops->wants_cut;
}

/* Asks for a cut and a file. */
int destination_snapshot(struct destination *destination, struct error *error);
bool destination_owes_snapshot(const struct destination *destination);

/* After the last step: finishes the capture, which the caller may then free. */
int destination_finish(struct destination *destination, struct error *error);

/* Then: completes the last file and sums up. A failure without a message has been reported. */
static inline int destination_end(struct destination *destination, struct error *error)
{
    return destination->ops->end(destination, error);
}

/*
 * For an implementation's `end`: prints the summary, writes any --report, and suggests a report of
 * `suggested`, unless that is NULL.
 */
int destination_present(struct destination *destination, struct draft *draft, const char *suggested,
                        struct error *error);

void destination_free(struct destination *destination);

#endif
