/* A recording that is being made: its catalog, its writer, and the figures for its summary. */
#ifndef PMC_CLI_DRAFT_H
#define PMC_CLI_DRAFT_H

#include "profiler/cli/record/record_summary.h"
#include "profiler/format/recording.h"

struct draft {
    struct sink guard;             /* between the summary and the writer */
    struct record_summary summary; /* its sink takes the samples */
    struct catalog *catalog;
    struct recording_writer *writer; /* NULL until draft_write_to */
    char *name;

    /* If set, a failed write is only noted here, and later samples are only counted. */
    bool outlives_failure;
    int failure;
    struct error error;
    uint64_t unwritten; /* samples that have not reached the file */
};

/* Takes over the catalog, which must have its events. NULL when it is, or memory runs out. */
struct draft *draft_new(struct catalog *catalog);
void draft_free(struct draft *draft);

/* Borrows the descriptor. `name` is for messages, and `patience` is recording_writer_new's. */
int draft_write_to(struct draft *draft, int fd, const char *name, struct progress *patience,
                   struct error *error);

#endif
