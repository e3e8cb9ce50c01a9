/* Reads perf's recordings through the resolver. docs/perf-data.md says what is supported. */
#ifndef PMC_CAPTURE_PERF_IMPORT_H
#define PMC_CAPTURE_PERF_IMPORT_H

#include "profiler/capture/input_options.h"
#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"

/* Whether a file that starts with these 8 bytes is perf's, in either byte order. */
bool perf_data_has_magic(const char *head);

/* Whether the directory is a recording of perf's, made with --threads or --kcore. */
bool perf_data_is_directory(const char *path);

/* Reads on from just after the magic. Otherwise as input_read. */
int perf_data_read(FILE *stream, const char *name, const struct input_options *options,
                   struct catalog *catalog, struct sink *sink, struct error *error);

#endif
