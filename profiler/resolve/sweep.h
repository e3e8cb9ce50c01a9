/*
 * Keeps a long capture's memory flat. Between two recordings nothing but the process table points
 * to modules, so that is the moment to let go of dead threads, stale mappings and unused modules.
 */
#ifndef PMC_RESOLVE_SWEEP_H
#define PMC_RESOLVE_SWEEP_H

#include "profiler/resolve/processes.h"
#include "profiler/resolve/python/python.h"
#include "symbolize/module_set.h"

/* For live targets. No sample may be held back, and no namer may exist. Returns 0 or -ENOMEM. */
int sweep(struct process_table *table, struct module_set *modules, struct python *python);

#endif
