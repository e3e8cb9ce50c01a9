/* No record announces a traced process's mappings, so they are read from /proc when in doubt. */
#ifndef PMC_SOURCE_TIMER_CODE_MAPPINGS_H
#define PMC_SOURCE_TIMER_CODE_MAPPINGS_H

#include "profiler/source/timer/tracees.h"

bool code_mappings_hold(const struct traced_process *process, uint64_t address);

/*
 * Reports the executable mappings that are new since the last call, stamped with `time`. It sets
 * next_look so that a process with very many mappings loses only a small share of its time.
 */
void code_mappings_update(struct tracees *tracees, struct tracee *tracee, uint64_t time);

#endif
