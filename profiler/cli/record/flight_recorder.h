/* --last: the latest samples, kept in memory and written on request and at the end. */
#ifndef PMC_CLI_FLIGHT_RECORDER_H
#define PMC_CLI_FLIGHT_RECORDER_H

#include "profiler/cli/record/destination.h"

/* Borrows the options. Earlier recordings stay as they are until the command has started. */
int flight_recorder_open(const struct record_options *options, struct destination **destination,
                         struct error *error);

#endif
