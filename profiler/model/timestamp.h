/* The wall clock: where a recording lies on it, and moments as logs write them. */
#ifndef PMC_MODEL_TIMESTAMP_H
#define PMC_MODEL_TIMESTAMP_H

#include <time.h>

#include "profiler/model/catalog.h"
#include "profiler/model/text.h"

#define ZONE_NAME_SIZE 8

struct time_zone {
    bool has_offset;
    int32_t offset;            /* seconds east of UTC */
    char name[ZONE_NAME_SIZE]; /* "CET", or "" */
};

/* From a recording's facts. Times are in nanoseconds. */
struct recording_clock {
    uint64_t start; /* since 1970; 0 when unknown */
    uint64_t duration;
    bool is_exact; /* release 1.0 kept only the second */
    struct time_zone zone;
    uint64_t run;      /* the same in every file that one recorder wrote; 0 when unknown */
    uint64_t run_time; /* the start on that recorder's steady clock */
};

struct recording_clock recording_clock_of(const struct catalog *catalog);

/* "2026-03-01 14:05:09.123456 +0100", in the zone that a timestamp without one is read in. */
struct figure describe_moment(const struct recording_clock *clock, uint64_t moment, int decimals);

struct timestamp {
    struct tm fields;
    uint32_t nanoseconds;
    uint64_t precision; /* a day, a minute or a second, whichever was written last; 0 if finer */
    bool has_day, has_year;
    struct time_zone zone;
};

/* Returns where the timestamp ends, or NULL if the text does not start with one. */
const char *timestamp_parse(const char *text, struct timestamp *stamp);

/*
 * Gives nanoseconds since 1970. A missing date or year is the one that brings it nearest to the
 * recordings, which are in order of their starts; or, unless `after` is 0, to that moment. A
 * missing zone is $TZ if that is set, else the recording's.
 */
int timestamp_resolve(const struct timestamp *stamp, const struct recording_clock *clocks,
                      size_t count, uint64_t after, uint64_t *moment, struct error *error);

#endif
