/*
 * The files OUT.YYYYMMDD-HHMMSS-mmm, stamped in UTC, whose names sort in the order they were made.
 * A file is called OUT-unfinished.STAMP while it is written, so OUT.* matches only finished ones.
 */
#ifndef PMC_CONTINUOUS_SERIES_H
#define PMC_CONTINUOUS_SERIES_H

#include <stdint.h>

#include "os/procfs.h"
#include "profiler/format/output_place.h"

/* Of the finished files. 0 for no limit. The newest file is always kept. */
struct series_limits {
    uint64_t files, bytes;
};

struct series_file {
    char *path; /* that it will have when finished; NULL when there is no file */
    int fd;
    struct output_place place; /* of the series' own name */
};

struct file_series;

/*
 * Joins the files that earlier runs left, and gives any that a killed recorder left unfinished its
 * place among them. Fails if another recorder is writing the series.
 */
int series_open(const char *path, struct series_limits limits, struct file_series **series,
                struct error *error);
void series_free(struct file_series *series);

/* The stamps of the finished files, oldest first. Free them also after a failure. */
int series_list_stamps(const char *path, struct names *stamps, struct error *error);

/* Mode 0600, and locked as output_file_in_use expects. */
int series_create(struct file_series *series, struct series_file *file, struct error *error);

/*
 * Closes the file, gives it its finished name, and deletes the oldest files beyond the limits.
 * One that may not be whole is deleted instead if no sample can be read from it.
 */
int series_publish(const struct file_series *series, struct series_file *file, bool is_whole,
                   struct error *error);

/* Closes and deletes the file, if there is one. */
void series_discard(struct series_file *file);

#endif
