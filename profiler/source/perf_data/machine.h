/* The machine that a perf.data file was recorded on, and whether it is this one as it runs now. */
#ifndef PMC_SOURCE_PERF_DATA_MACHINE_H
#define PMC_SOURCE_PERF_DATA_MACHINE_H

#include "profiler/model/catalog.h"
#include "profiler/source/perf_data/header.h"
#include "symbolize/kernel/recorded_kernel.h"

/* Takes in a mapping of the kernel or of a loadable module. Returns 0 or -ENOMEM. */
int perf_machine_add_kernel_map(struct recorded_kernel *kernel, const struct record_map *map);

/* Completes `kernel` from the header, and tells `search` how to name its addresses. */
void perf_machine_identify(struct recorded_kernel *kernel, const struct perf_header *header,
                           struct module_search *search);

/* Whether it has this machine's name and kernel release. */
bool perf_machine_is_this_host(const struct perf_header *header);

enum arch perf_machine_arch(const struct perf_header *header);

/* Returns 0 or -ENOMEM. */
int perf_machine_add_facts(const struct perf_header *header, struct catalog *catalog);

#endif
