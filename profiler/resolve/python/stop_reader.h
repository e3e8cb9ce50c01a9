/* Reads Python stacks of threads that stand still: stopped by the timer sampler, or blocked. */
#ifndef PMC_RESOLVE_PYTHON_STOP_READER_H
#define PMC_RESOLVE_PYTHON_STOP_READER_H

#include "profiler/resolve/python/reader.h"
#include "profiler/source/sampler_options.h"

/* Fills in the hook to open the source with. NULL when memory runs out. */
struct python_reader *python_stop_reader_new(struct stop_hook *hook);

#endif
