/* A target in the words of the command line. */
#ifndef PMC_TARGET_TARGET_TEXT_H
#define PMC_TARGET_TARGET_TEXT_H

#include "internal/buffer.h"
#include "profiler/target/target_spec.h"

/* Appends the options and the command, quoted for a shell. */
void target_spec_describe(const struct target_spec *spec, struct buffer *line);

/* Only the options that choose running processes. */
void target_spec_describe_processes(const struct target_spec *spec, struct buffer *line);

#endif
