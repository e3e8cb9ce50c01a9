/* --switch-output: a series of recordings that follow each other. */
#ifndef PMC_CLI_ROTATION_H
#define PMC_CLI_ROTATION_H

#include "profiler/cli/record/destination.h"

/* Borrows the options. Earlier recordings stay as they are until the command has started. */
int rotation_open(const struct record_options *options, struct destination **destination,
                  struct error *error);

#endif
