/* The descriptors of a list of events on threads or CPUs. Counting and sampling both use them. */
#ifndef PMC_PERF_COUNTERS_H
#define PMC_PERF_COUNTERS_H

#include "os/process_query.h"
#include "profiler/event/event.h"

/* Where counters go. It borrows all that it points to. */
struct scope {
    const int32_t *pids; /* with every thread, and all that those start */
    size_t pid_count;
    const struct process_query *query; /* finds any that began since `pids` was made; or NULL */
    const struct notices *notices;     /* about the choice of processes; or NULL */
    const int32_t *tids;
    size_t tid_count;
    bool tids_inherit;       /* also count what those threads start */
    bool before_exec;        /* the one tid is a command that is still held back */
    bool from_exec;          /* and its exec enables every counter */
    const char *obstacle;    /* from launch_obstacle */
    bool only_not_inherited; /* the threads have inherited the other events */
    bool whole_cpus;
    int cgroup_fd;    /* with whole_cpus: only while this cgroup runs, which holds `pids`; or 0 */
    bool on_each_cpu; /* a thread gets a counter on each CPU, not one that follows it */
    struct cpus cpus;
};

/* Adds the scope's processes, and any more that its query finds now. Returns 0 or -ENOMEM. */
int scope_list_processes(const struct scope *scope, number_list *pids);

struct counter {
    int fd;
    uint64_t id; /* as records give it; the sampler fills it in */
    uint32_t event;
    int32_t tid; /* -1 on a whole CPU */
    int cpu;     /* -1 when it follows its thread */
    const struct pmu *pmu;
    bool is_member; /* of a group that another counter leads */
    bool reads_group;
    bool is_standby; /* as its part is */
    bool is_benched; /* it stays off while the others are enabled */
};

/* A thread's counters are adjacent, and in the order of the events. A zeroed set is empty. */
struct counters {
    VEC(struct counter) list;
};

struct reading {
    uint64_t value, enabled, running;
    uint64_t lost; /* with FORMAT_LOST */
};

#define FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define FORMAT_GROUP (PERF_FORMAT_GROUP | PERF_FORMAT_ID)
#define GROUP_READ_MAX 32 /* members */

/* Opens, disabled, every event that has no problem. Call event_check_settle first. */
int counters_open(struct counters *counters, struct event_list *events, const struct scope *scope,
                  struct error *error);

/* Does nothing where exec enables them. It may take a few milliseconds on running processes. */
int counters_enable(const struct counters *counters, const struct scope *scope,
                    struct error *error);
int counters_disable(const struct counters *counters, struct error *error);

/* Chooses between the standby counters and those they stand in for, and disables the others. */
void counters_bench(struct counters *counters, const struct event_list *events, bool uses_standby);

/* Its read_format is FORMAT_TIMES, and perhaps FORMAT_GROUP or FORMAT_LOST. */
int counter_read(const struct counter *counter, struct reading *reading, struct error *error);

/*
 * The part of a thread's `enabled` time that it spent on the CPUs that count the event. A dummy
 * event ran for `everywhere` on all CPUs, and for `there` on those.
 */
uint64_t counter_enabled_there(uint64_t enabled, uint64_t everywhere, uint64_t there);

/* Moves all of `more` to the end of `counters`. Returns 0, or -ENOMEM with nothing moved. */
int counters_take(struct counters *counters, struct counters *more);

void counters_close_thread(struct counters *counters, int32_t tid);
void counters_close(struct counters *counters);

#endif
