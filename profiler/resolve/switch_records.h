/* The resolver's handling of context switches, which end waits. */
#ifndef PMC_RESOLVE_SWITCH_RECORDS_H
#define PMC_RESOLVE_SWITCH_RECORDS_H

#include "profiler/resolve/resolver_state.h"

int switch_handle(struct resolver *resolver, const struct record *record, struct error *error);

int switch_end_sampled_wait(struct resolver *resolver, struct sampled_thread *thread,
                            const struct record *record, struct error *error);

int switch_pass_all_waits(struct resolver *resolver, uint64_t time, struct error *error);

#endif
