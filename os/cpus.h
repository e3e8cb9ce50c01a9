/* Sets of CPU numbers, which may have holes. A zeroed one is empty. */
#ifndef PMC_OS_CPUS_H
#define PMC_OS_CPUS_H

#include <stdbool.h>
#include <stdint.h>

#include "internal/error.h"

#define CPUS_MAX 8192

struct cpus {
    uint64_t bits[CPUS_MAX / 64];
};

struct cpus_text {
    char text[128];
};

static inline bool cpus_has(const struct cpus *cpus, int cpu)
{
    return cpu >= 0 && cpu < CPUS_MAX && (cpus->bits[cpu / 64] >> (cpu % 64) & 1);
}

static inline void cpus_add(struct cpus *cpus, int cpu)
{
    cpus->bits[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

/* The lowest member above `after`, or -1. */
int cpus_next(const struct cpus *cpus, int after);

// NOLINTNEXTLINE(bugprone-macro-parentheses): `cpu` is a declarator
#define cpus_for_each(cpu, set) for (int cpu = -1; (cpu = cpus_next(set, cpu)) >= 0;)

void cpus_add_all(struct cpus *cpus, const struct cpus *more);
bool cpus_include(const struct cpus *cpus, const struct cpus *part);

unsigned cpus_count(const struct cpus *cpus);

/* Both use the kernel's list syntax, "0,2-3". */
bool cpus_parse(const char *text, struct cpus *cpus);
struct cpus_text cpus_format(const struct cpus *cpus);

void cpus_online(struct cpus *cpus);

/* How many threads of the whole machine are running or wait for a CPU; 0 if that is not known. */
unsigned cpus_runnable_threads(void);

/* The CPUs in `list`, which must all be online; with NULL, every online one. */
int cpus_choose(const char *list, struct cpus *cpus, struct error *error);

/* The CPUs that the calling thread may run on. Setting them returns 0 or a negative errno. */
void cpus_get_affinity(struct cpus *cpus);
int cpus_set_affinity(const struct cpus *cpus);

#endif
