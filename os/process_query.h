/* Finds running processes by name, user, cgroup or ancestry. */
#ifndef PMC_OS_PROCESS_QUERY_H
#define PMC_OS_PROCESS_QUERY_H

#include <stdbool.h>

#include "internal/vec.h"

/* A process must meet each condition that is set. It borrows its strings. */
struct process_query {
    const char *const *names; /* any of them: the process's own, its file's, or its argv[0] */
    size_t name_count;
    bool has_user;
    uint32_t user;      /* the effective one, as ps shows */
    const char *cgroup; /* a directory; the cgroups below it count too */

    bool with_descendants; /* of those that are found, or were known */
    int32_t observer;      /* never found, and neither are its descendants */
};

static inline bool process_query_has_conditions(const struct process_query *query)
{
    return query->name_count || query->has_user || query->cgroup;
}

/* What a search passed over. */
struct passed_over {
    size_t refused;     /* that would have been added, but belong to someone else */
    size_t descendants; /* that `with_descendants` would have added */
};

/*
 * Adds what the query finds to `pids`, once each. It never adds kernel threads or zombies.
 * Returns 0 or -ENOMEM.
 */
int process_query_run(const struct process_query *query, number_list *pids,
                      struct passed_over *passed_over);

#endif
