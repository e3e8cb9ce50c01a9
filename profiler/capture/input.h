/* Reads a recording, ours or perf's, told apart by its content. */
#ifndef PMC_CAPTURE_INPUT_H
#define PMC_CAPTURE_INPUT_H

#include "profiler/capture/input_options.h"
#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"

/*
 * Adds the recording at `path` ("-" for standard input) to the catalog, and passes its samples to
 * the sink. Several may be read into one catalog. Names are final only once it returns.
 * A cut or damaged file is no error while it holds samples: see the catalog's `incomplete`.
 */
int input_read(const char *path, const struct input_options *options, struct catalog *catalog,
               struct sink *sink, struct error *error);

#endif
