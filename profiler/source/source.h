/*
 * A live source of records: the perf rings, or any other way of sampling a target.
 *
 * A source is opened on a target whose command, if it has one, is forked but held before exec.
 * The capture then calls `start`, and `enable` unless there is a delay, and lets the command run.
 * The capture reads the names and mappings of tasks that are already running from /proc; the
 * source reports what changes from `start` on. It never reaps the command.
 *
 * The reader of the records can be busy for seconds. A source therefore takes samples on a thread
 * of its own, queues them, and gives a RECORD_LOST for any that it has no room for.
 *
 * Here and in the layers above, a failure is a negative errno. A function that takes a struct error
 * describes it there; one that takes none can only run out of memory.
 */
#ifndef PMC_SOURCE_SOURCE_H
#define PMC_SOURCE_SOURCE_H

#include "internal/clock.h"
#include "internal/terms.h"
#include "notice/notices.h"
#include "ringbuf/record.h"

/* A record is ready for `next` at most this long after its own time. */
#define SOURCE_LATENCY (150 * NS_PER_MS)

/* A record's `event` is a position in the source's list of these. The source owns the strings. */
struct source_event {
    const char *name;
    const char *unit;   /* of a period */
    uint64_t frequency; /* samples a second, or 0 with a fixed period */
    uint64_t period;
    bool user_only; /* its samples have no kernel frames */
    /* A second off-cpu event has a sample for each wake-up, and names the woken thread in it. */
    bool is_off_cpu; /* a sample starts a wait, and the thread's next switch-in record ends it */
    bool may_take_turns; /* on a PMU, so that its totals have `times` */
    bool only_tracks;    /* it has no samples: its records are mappings, names, forks and exits */
};

/* Of one event, since the source was opened. */
struct source_totals {
    uint64_t counted; /* in the event's unit, while it was enabled */
    uint64_t lost;    /* whether a RECORD_LOST told of them or not, but without those `by_queue` */
    struct counter_times times;
    bool has_counted, has_lost;
};

struct source_promises {
    enum arch register_arch; /* registers come in the order that perf_regs.h gives for it */
    bool mapping_records; /* all new mappings are reported, not only those of sampled processes */
    bool every_switch;    /* so a thread with no switch record has not run */
    bool has_tracepoints;
    bool has_kernel_frames;
    uint64_t clock_offset; /* from the kernel's monotonic time to a record's; it may wrap around */
};

struct source;

/*
 * `enable`, `disable` and `stop` are called one at a time, but from any thread, so that they are on
 * time when the reader is behind. The rest are called by the reader, which is one thread at a time.
 */
struct source_ops {
    int (*start)(struct source *source, struct error *error);

    /* Switch sampling on and off. Tasks and mappings are followed in either state. */
    int (*enable)(struct source *source, struct error *error);
    void (*disable)(struct source *source);

    /* Ends sampling for good. `next` then gives the records that are left, and SOURCE_END. */
    void (*stop)(struct source *source);

    /*
     * Gives the next record in order of monotonic_ns time, without blocking. It is valid until the
     * next call. Returns an enum source_status, or a negative errno.
     */
    int (*next)(struct source *source, struct record *record, struct error *error);

    int (*read_totals)(struct source *source, uint32_t event, struct source_totals *totals,
                       struct error *error);

    /*
     * NULL unless it has perf events. Makes a BPF program run at each sample of the tracepoints, or
     * of all other events. Tasks that have inherited the events already do not get it. Borrows the
     * descriptor.
     */
    int (*attach_bpf)(struct source *source, bool to_tracepoints, int program_fd);

    /* At any stage. It leaves the target as it found it. */
    void (*free)(struct source *source);

    /* May be NULL. While relaxed, a record may take a second longer, which saves wake-ups. */
    void (*relax)(struct source *source, bool is_relaxed);

    /*
     * May be NULL. Does the waiting work of the source's own thread, which may be kept off the CPU.
     * Any thread may call it at any time between `start` and `free`, and it never blocks. Returns
     * true if it stopped at `deadline` with more to do.
     */
    bool (*catch_up)(struct source *source, uint64_t deadline);

    /*
     * May be NULL. Says whether samples that have a stack copy need the user's chain too; at first
     * they do. A source may go on giving it. Call it only once samples have come.
     */
    int (*take_chains)(struct source *source, bool takes_chains, struct error *error);
};

/* An implementation embeds this as its first member, fills it in when opened, and frees it. */
struct source {
    const struct source_ops *ops;
    VEC(struct source_event) events;
    struct source_promises promises;
    struct notices notices; /* fallbacks and limits, for every recording; `next` may add to them */
    struct notices span_notices; /* about the time between the last two readings of totals */
    const char *name;            /* with `setup`, a fact of the recording */
    char setup[96];
    int ready_fd; /* from `start` on: after SOURCE_IDLE, readable once `next` has more */
};

/* For an implementation's `free`. */
static inline void source_destroy(struct source *source)
{
    vec_free(&source->events);
    notices_free(&source->notices);
    notices_free(&source->span_notices);
}

#endif
