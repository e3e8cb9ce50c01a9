/* One recording, in a file or a pipe. */
#ifndef PMC_CLI_SINGLE_FILE_H
#define PMC_CLI_SINGLE_FILE_H

#include "profiler/cli/record/destination.h"

/* Borrows the options. Earlier recordings stay as they are until the command has started. */
int single_file_open(const struct record_options *options, struct destination **destination,
                     struct error *error);

#endif
