/* Counts samples on their way to the recording, for the summary that ends `record`. */
#ifndef PMC_CLI_RECORD_SUMMARY_H
#define PMC_CLI_RECORD_SUMMARY_H

#include "profiler/analysis/sample_quality.h"

struct record_summary {
    struct sink sink;
    struct sink *destination;
    const struct catalog *catalog;
    struct sample_quality *qualities; /* one for each event */
};

/* The catalog must have all its events. Returns 0 or -ENOMEM. */
int record_summary_init(struct record_summary *summary, const struct catalog *catalog,
                        struct sink *destination);

/* Prints a warning for whatever makes the figures less than the truth, then the figures. */
void record_summary_print(const struct record_summary *summary, const char *path, uint64_t size);

/* One line, for each file of a series. Its warnings are in the file. */
void record_summary_print_line(const struct record_summary *summary, const char *path,
                               uint64_t size);

bool record_summary_has_samples(const struct record_summary *summary);

/* Prints the command that reports on `path`. */
void record_summary_suggest(const char *path);

void record_summary_free(struct record_summary *summary);

#endif
