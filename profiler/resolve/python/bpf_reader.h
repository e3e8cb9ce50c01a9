/* Reads Python stacks with a BPF program that runs at each sample of the perf events. */
#ifndef PMC_RESOLVE_PYTHON_BPF_READER_H
#define PMC_RESOLVE_PYTHON_BPF_READER_H

#include "profiler/resolve/python/reader.h"
#include "profiler/target/target.h"

/* Call it before the target starts. It borrows the source. NULL when memory runs out. */
struct python_reader *python_bpf_reader_new(struct source *source, const struct target_spec *spec);

#endif
