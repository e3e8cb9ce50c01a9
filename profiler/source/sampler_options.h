/* What the user asked to have sampled, by whichever source. */
#ifndef PMC_SOURCE_SAMPLER_OPTIONS_H
#define PMC_SOURCE_SAMPLER_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The kernel's limit, as a record's size is 16 bits. Every source keeps to it. */
#define STACK_COPY_MAX 65528

enum call_graph {
    CALL_GRAPH_DWARF,
    CALL_GRAPH_FP,
    CALL_GRAPH_NONE,
};

enum sampler_choice {
    SAMPLER_AUTO, /* perf events; where they are denied, timers for a launched command */
    SAMPLER_PERF,
    SAMPLER_TIMER,
};

/*
 * Called for a sample while its thread stands still, always by the same thread of ours. That may be
 * in a process that is forked when the source is opened, so `context` has to be shared memory.
 */
struct stop_hook {
    /* Returns whether it has read anything. */
    bool (*call)(void *context, int32_t pid, int32_t tid, uint64_t sample_time);
    void *context;
};

/* Zero means the default in every field. */
struct sampler_options {
    const char *const *event_lists; /* each as given to -e */
    size_t event_list_count;
    enum sampler_choice sampler;
    uint64_t frequency;
    uint64_t period;
    enum call_graph call_graph;
    uint32_t stack_bytes;
    uint32_t ring_pages;
    size_t burst_bytes; /* what the reader of the rings can take from them at once */
    bool off_cpu;
    bool wakeups; /* with off_cpu */
    bool no_python;
    struct stop_hook stop_hook;     /* for the timer sampler */
    struct stop_hook snapshot_hook; /* for the waits that are read from /proc */
};

#endif
