/* --time, whose ends are seconds from the start or the texts of marks. */
#ifndef PMC_CLI_TIME_RANGE_H
#define PMC_CLI_TIME_RANGE_H

#include "profiler/cli/report/inputs.h"
#include "profiler/model/filter.h"

/* The ends that are marks; NULL for the others. A zeroed one has none. */
struct time_marks {
    char *from, *to;
    bool until_next; /* the range ends at whichever mark follows `from` */
};

/* Puts the ends that are times into the filter. Reports a bad value itself. */
bool time_range_take(const char *text, struct sample_filter *filter, struct time_marks *marks);

/* Reads the inputs once just for their marks, if any end is one, and completes the filter. */
int time_range_resolve(const struct time_marks *marks, const struct inputs *inputs,
                       struct sample_filter *filter, struct error *error);

void time_marks_free(struct time_marks *marks);

#endif
