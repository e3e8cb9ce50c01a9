/* Reading several recordings as one. */
#ifndef PMC_CLI_MERGING_H
#define PMC_CLI_MERGING_H

#include "profiler/capture/input.h"
#include "profiler/cli/report/input_files.h"

typedef int input_reader(const char *path, const struct input_options *options,
                         struct catalog *catalog, struct sink *sink, struct error *error);

/* Reads each file with `read`, and adds it to the catalog and the sink. */
int read_merged(const struct input_files *files, input_reader *read,
                const struct input_options *options, struct catalog *catalog, struct sink *sink,
                struct error *error);

#endif
