/* Turns -p, --name, -u, -G and --subprocesses into the processes to attach to. */
#ifndef PMC_TARGET_SELECTION_H
#define PMC_TARGET_SELECTION_H

#include <limits.h>

#include "profiler/perf/counters.h"
#include "profiler/target/target_spec.h"

/* A zeroed one is empty. */
struct selection {
    number_list pids; /* all that were found running, those given with -p first */
    struct process_query query;
    char cgroup[PATH_MAX];
    int cgroup_fd;                /* 0 without -G */
    struct error cgroup_obstacle; /* why the kernel does not follow it; or empty */
    struct notices notices;
};

/* Fills in the scope's processes, which it lends to it. Free the selection either way. */
int selection_make(struct selection *selection, const struct target_spec *spec, struct scope *scope,
                   struct error *error);

/* systemd and container runtimes remove a cgroup when its service stops. */
bool selection_cgroup_is_gone(const struct selection *selection);

void selection_free(struct selection *selection);

#endif
