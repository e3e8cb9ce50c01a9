/* Control groups, in the hierarchy that perf events follow. */
#ifndef PMC_OS_CGROUP_H
#define PMC_OS_CGROUP_H

#include <limits.h>
#include <stdbool.h>

#include "internal/error.h"
#include "internal/vec.h"

/* Where the hierarchy is mounted. False if nowhere. */
bool cgroup_find_root(char root[PATH_MAX]);

/*
 * Finds the directory of a cgroup. `name` is that directory, its path below the hierarchy's root,
 * the name of exactly one cgroup at any depth (".service" may be left off), or a container's id.
 */
int cgroup_find(const char *name, char path[PATH_MAX], struct error *error);

/* Adds the processes of this cgroup and of those below it. Returns 0 or -ENOMEM. */
int cgroup_list_processes(const char *path, number_list *pids);

#endif
