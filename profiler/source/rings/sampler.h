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

#include "notice/notices.h"
#include "profiler/source/sampler_options.h"
#include "profiler/target/target.h"

enum sampler_role {
    SAMPLER_SAMPLES,
    SAMPLER_OFF_CPU, /* a sample at each switch-out, and SWITCH records */
    SAMPLER_TRACKING,
};

/* On a hybrid machine one event stands for a counter on each PMU; their layouts are the same. */
struct sampler_event {
    char *name;
    const char *unit;
    enum sampler_role role;
    struct perf_event_attr attr; /* as opened, after every fallback */
    VEC(uint64_t) ids;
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
    bool has_lost;    /* needs Linux 6.0 */
};

/*
 * Every fallback adds a notice. Tracking is on from here, or from the exec of a launched command.
 * So is sampling for a launched command with no delay; all others wait for sampler_enable.
 */
int sampler_open(const struct sampler_options *options, struct target *target,
                 struct notices *notices, struct sampler **sampler, struct error *error);

/* Does nothing where exec enables the counters. */
int sampler_enable(struct sampler *sampler, struct error *error);
void sampler_disable(struct sampler *sampler);

int sampler_read_totals(struct sampler *sampler, size_t event, struct sampler_totals *totals,
                        struct error *error);

void sampler_free(struct sampler *sampler);

#endif
