/* The layout of a perf.data file around its records. */
#ifndef PMC_SOURCE_PERF_DATA_FILE_H
#define PMC_SOURCE_PERF_DATA_FILE_H

#include "profiler/source/perf_data/header.h"

#define PERF_MAGIC_SIZE 8

struct perf_file {
    FILE *stream;
    const char *name; /* for messages */
    int64_t origin;   /* where the magic is in the stream */
    uint64_t size;    /* from there on; 0 when the stream cannot seek */
    bool is_spooled;  /* the stream is a temporary copy, and ours */
};

/*
 * Reads on from just after the magic, fills the header, and leaves file->stream at the first
 * record. Call perf_file_close afterwards, whatever the result.
 */
int perf_file_open(struct perf_file *file, FILE *stream, const char *name,
                   struct perf_header *header, struct error *error);
void perf_file_close(struct perf_file *file);

/* Explains a failure of perf_header_add_event. */
int perf_file_explain_bad_event(const struct perf_file *file, int result, struct error *error);

#endif
