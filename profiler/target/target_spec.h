/* What the user asked to measure, and for how long. */
#ifndef PMC_TARGET_TARGET_SPEC_H
#define PMC_TARGET_TARGET_SPEC_H

#include <stdbool.h>
#include <stdint.h>

#include "internal/vec.h"

struct target_spec {
    char *const
        *command; /* NULL-terminated, or NULL; beside another target it only sets the span */
    number_list pids;
    number_list tids;
    VEC(const char *) names;
    const char *user;   /* a name or a number, or NULL */
    const char *cgroup; /* as cgroup_find takes it, or NULL */
    bool with_subprocesses;
    bool by_timers; /* which cannot follow a cgroup, only its processes */
    bool system_wide;
    const char *cpu_list; /* as in "0,2-3", or NULL for every online CPU */
    uint64_t delay;       /* nanoseconds before measuring starts */
    uint64_t duration;    /* nanoseconds of measuring, or 0 for no limit */
    bool starts_paused;   /* measuring waits to be switched on, whatever the delay */
};

static inline void target_spec_free(struct target_spec *spec)
{
    vec_free(&spec->pids);
    vec_free(&spec->tids);
    vec_free(&spec->names);
}

/* Whether processes have to be looked for. */
static inline bool target_spec_searches(const struct target_spec *spec)
{
    return spec->names.count || spec->user || spec->cgroup;
}

static inline bool target_spec_attaches(const struct target_spec *spec)
{
    return spec->pids.count || spec->tids.count || target_spec_searches(spec);
}

#endif
