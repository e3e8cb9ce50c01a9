/* The resolver's handling of mappings, names, forks and exits. */
#ifndef PMC_RESOLVE_TASK_RECORDS_H
#define PMC_RESOLVE_TASK_RECORDS_H

#include "profiler/resolve/resolver_state.h"

int task_handle_map(struct resolver *resolver, const struct record *record, struct error *error);

int task_handle_name(struct resolver *resolver, const struct record *record, struct error *error);

int task_handle_fork(struct resolver *resolver, const struct record *record, struct error *error);

int task_handle_exit(struct resolver *resolver, const struct record *record, struct error *error);

/*
 * Reads a live process's mappings again when records were lost, or when it runs where nothing is
 * known to be mapped: mremap is never announced.
 */
int task_recover_mappings(struct resolver *resolver, const struct record *record,
                          struct sampled_thread *thread, struct error *error);

/* `end` is 0 while it still runs. */
int task_enter_life(struct resolver *resolver, struct process *process, uint64_t end);

#endif
