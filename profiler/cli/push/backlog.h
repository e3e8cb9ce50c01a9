/* The finished files of a series that the store does not have yet. They go oldest first. */
#ifndef PMC_CLI_BACKLOG_H
#define PMC_CLI_BACKLOG_H

#include "os/procfs.h"
#include "profiler/push/bookmark.h"
#include "profiler/push/upload.h"

struct backlog {
    const char *series;
    struct store *store;
    const struct labels *labels;
    struct bookmark bookmark;
    struct names stamps; /* of the files that waited at the last look */

    uint64_t next_try; /* on monotonic_ns, after a failure; else 0 */
    int failure;       /* the latest, as store_send gives it; 0 once the store answers again */
    unsigned failures; /* in a row */

    /* Each kind of trouble is reported once while it lasts, and counted for the end. */
    size_t sent, refused, deleted;
    struct error last_refusal;
    bool told_of_pruning, told_of_bookmark;
};

/* Borrows its arguments. Close the backlog either way. */
int backlog_open(struct backlog *backlog, const char *series, struct store *store,
                 const struct labels *labels, struct error *error);

/* Sends until nothing waits or the store fails. Before `next_try`, it only looks at the files. */
void backlog_send(struct backlog *backlog);

/* Tries once more whatever the time, and sums up. */
void backlog_finish(struct backlog *backlog);

void backlog_close(struct backlog *backlog);

#endif
