/* The machine that a perf.data file was recorded on, and whether it is this one as it runs now. */
#ifndef PMC_RECORD_PERF_MACHINE_H
#define PMC_RECORD_PERF_MACHINE_H

#include "profiler/model/catalog.h"
#include "profiler/record/perf_header.h"

/* What the recording's kernel mappings show. A zeroed one has seen none. */
struct perf_machine {
    char anchor[16]; /* a kernel symbol, whose address is the next field */
    uint64_t anchor_address;
    uint8_t build_id[20];
    uint8_t build_id_size;
    char *running_modules; /* the text of /proc/modules, once it was needed */
    bool module_has_moved;
};

void perf_machine_note_kernel_map(struct perf_machine *machine, const struct record_map *map);
void perf_machine_destroy(struct perf_machine *machine);

/* Whether the running kernel is the recording's, with everything at the same address. */
bool perf_machine_is_ours(const struct perf_machine *machine, const struct perf_header *header);

enum arch perf_machine_arch(const struct perf_header *header);

/* Returns 0 or -ENOMEM. */
int perf_machine_add_facts(const struct perf_header *header, struct catalog *catalog);

#endif
