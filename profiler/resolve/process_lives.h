/* Keeps each sampled process's arguments, start and end, which tell those of one name apart. */
#ifndef PMC_RESOLVE_PROCESS_LIVES_H
#define PMC_RESOLVE_PROCESS_LIVES_H

#include "profiler/model/catalog.h"
#include "profiler/resolve/processes.h"

/* For a live process, as soon as it is known to run a program. One that has gone has none. */
void process_read_arguments(struct process *process);

/*
 * Enters the process if the recording has samples of it. Times are the catalog's, and 0 for a start
 * before the recording or an end after it. Returns 0 or -ENOMEM.
 */
int process_enter_life(struct process *process, struct catalog *catalog, uint64_t start,
                       uint64_t end);

#endif
