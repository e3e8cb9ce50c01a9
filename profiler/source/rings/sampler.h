/*
 * Opens events in sampling mode on a target and maps their rings.
 *
 * Each CPU has two rings. The large one takes samples. The small one belongs to a dummy event
 * that tracks mappings, names, forks and exits: a flood of samples cannot push those out, a loss
 * is known to be of one kind or the other, and it wakes the reader at once, so that a file is
 * opened before it can be deleted or rebuilt.
 */
#ifndef PMC_SOURCE_RINGS_SAMPLER_H
#define PMC_SOURCE_RINGS_SAMPLER_H

#include <linux/perf_event.h>

#include "internal/terms.h"
#include "notice/notices.h"
#include "profiler/source/sampler_options.h"
#include "profiler/target/target.h"

enum sampler_role {
    SAMPLER_SAMPLES,
    SAMPLER_READ,    /* its value comes with each sample of its group's first event */
    SAMPLER_OFF_CPU, /* a sample at each switch-out, and SWITCH records */
    SAMPLER_WAKEUPS, /* a sample whenever a thread is woken, of whatever woke it */
    SAMPLER_TRACKING,
};

/* On a hybrid machine one event stands for a counter on each PMU; their layouts are the same. */
struct sampler_event {
    char *name;
    const char *unit;
    enum sampler_role role;
    uint64_t frequency, period; /* one is 0; a member that is read has its leader's frequency */
    bool may_take_turns;
    struct perf_event_attr attr; /* as opened, after every fallback */
    VEC(uint64_t) ids;           /* of the counters that sampler_open made */
};

struct sampler_ring {
    void *base;
    size_t data_size;
    int fd;
};

struct sampler_counters;

struct sampler {
    VEC(struct sampler_event) events; /* those asked for in order, then off-cpu, then tracking */
    VEC(struct sampler_ring) rings;
    struct sampler_counters *counters; /* private */
};

struct sampler_totals {
    uint64_t counted; /* unscaled: samples are taken only while the counter runs */
    uint64_t lost;    /* records that did not fit, announced in the ring or not */
    struct counter_times times;
    bool has_lost; /* needs Linux 6.0 */
};

/*
 * Every fallback adds a notice. Tracking is on from here, or from the exec of a launched command.
 * So is sampling for a launched command with no delay; all others wait for sampler_enable.
 */
int sampler_open(const struct sampler_options *options, struct target *target,
                 struct notices *notices, struct sampler **sampler, struct error *error);

/* Does nothing where exec enables the counters. */
int sampler_enable(struct sampler *sampler, struct error *error);

/* As take_chains of source.h. */
int sampler_take_chains(struct sampler *sampler, bool takes_chains, struct error *error);

/* The first leaves tracking on, and the second does not. */
void sampler_pause(struct sampler *sampler);
void sampler_disable(struct sampler *sampler);

/*
 * Where the kernel cannot read a group that is inherited, each new thread needs counters of its
 * own. Call these for each fork and exit, from the thread that reads the totals. The time of a
 * thread that cannot be followed shows as `uncovered`. Returns 0 or -ENOMEM.
 */
int sampler_follow_thread(struct sampler *sampler, int32_t pid, int32_t tid,
                          struct notices *notices);
void sampler_release_thread(struct sampler *sampler, int32_t tid);

/* The event of an open counter, or NO_ID. */
uint32_t sampler_event_of(const struct sampler *sampler, uint64_t id);

int sampler_read_totals(struct sampler *sampler, size_t event, struct sampler_totals *totals,
                        struct error *error);

/* As attach_bpf of source.h. */
int sampler_attach_bpf(struct sampler *sampler, bool to_tracepoints, int program_fd);

void sampler_free(struct sampler *sampler);

#endif
