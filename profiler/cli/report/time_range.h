/* --time, whose ends are seconds from the start, times of day, or the texts of marks. */
#ifndef PMC_CLI_TIME_RANGE_H
#define PMC_CLI_TIME_RANGE_H

#include "profiler/cli/report/inputs.h"
#include "profiler/model/filter.h"

struct time_end {
    enum {
        END_OPEN,
        END_SECONDS,
        END_TIMESTAMP,
        END_MARK
    } kind;
    uint64_t time; /* of END_SECONDS */
    struct timestamp stamp;
    char *mark; /* owned */
};

/* A zeroed one is open at both ends. */
struct time_option {
    struct time_end from, to;
    bool has_one_end; /* it lasts until the next mark, or for the day, minute or second named */
};

/* Reports a bad value itself. */
bool time_range_take(const char *text, struct time_option *range);

/*
 * Places the inputs in time, and gives the filter the range in seconds from their start. For a mark
 * it reads them once just for that. For times of day it drops the files that lie outside.
 */
int time_range_resolve(const struct time_option *range, struct inputs *inputs,
                       struct sample_filter *filter, struct error *error);

void time_range_free(struct time_option *range);

#endif
