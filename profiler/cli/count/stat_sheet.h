/* What stat prints: the counts of a run, of one interval, or of several runs together. */
#ifndef PMC_CLI_STAT_SHEET_H
#define PMC_CLI_STAT_SHEET_H

#include "profiler/count/counting.h"
#include "profiler/output/output.h"

/* Welford's running mean and variance. */
struct spread {
    unsigned count;
    double mean, squares, min, max;
};

struct sheet {
    const struct counting *counting;
    struct counts counts; /* summed over the runs */
    uint64_t elapsed;     /* nanoseconds, summed over the runs */
    unsigned runs;
    unsigned interval; /* its number from 1, or 0 for a whole run */
    uint64_t interval_end;
    VEC(struct spread) spreads; /* one for each row */
    struct spread elapsed_spread;
};

/* One row, judged, and divided by the number of runs. */
struct sheet_line {
    const struct event *event;
    struct count count;
    struct verdict verdict;
    double mean;                 /* the value before rounding */
    const struct spread *spread; /* NULL with fewer than two runs */
    const char *ratio_unit;      /* NULL without a derived figure */
    double ratio;
};

/* Every run has the same rows. Returns 0 or -ENOMEM. */
int sheet_add_run(struct sheet *sheet, const struct counts *counts, uint64_t elapsed);

/* Forgets the runs. */
void sheet_clear(struct sheet *sheet);

void sheet_line(const struct sheet *sheet, size_t row, struct sheet_line *line);

/* The sample standard deviation. */
double spread_deviation(const struct spread *spread);

/* Returns 0 or -ENOMEM. */
int sheet_write_table(FILE *out, const struct sheet *sheet, const struct output_options *options);
void sheet_write_json(FILE *out, const struct sheet *sheet);
void sheet_write_csv(FILE *out, const struct sheet *sheet, const char *separator);

#endif
