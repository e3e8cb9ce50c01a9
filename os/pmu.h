/* The PMUs that sysfs describes: their CPUs, their fields and their named events. */
#ifndef PMC_OS_PMU_H
#define PMC_OS_PMU_H

#include <linux/perf_event.h>

#include "os/cpus.h"
#include "os/procfs.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

struct pmu {
    char name[64];
    uint32_t type;
    struct cpus cpus; /* the online CPUs to open it on */
    bool is_core;     /* takes generic hardware events and raw codes */
    bool lists_cpus;  /* false where `cpus` is only assumed to be all of them */
    bool is_uncore;   /* shared by several CPUs, so it cannot follow a task */
};

struct pmus {
    VEC(struct pmu) list;
    size_t core_count; /* 0 without a hardware PMU, above 1 on a hybrid machine */
    bool misses_cpus;  /* there are core PMUs, but some online CPU has none */
};

/* What sysfs says of a named event besides its code. */
struct pmu_alias {
    char terms[256];
    char unit[32];
    double scale; /* 0 when there is none */
};

/* Returns 0 or -ENOMEM. */
int pmus_load(struct pmus *pmus);
void pmus_free(struct pmus *pmus);

/* For a machine without a core PMU: fails with the likely cause and its remedy. */
int pmus_explain_absence(struct error *error);

/* The CPUs that have a core PMU. */
void pmus_core_cpus(const struct pmus *pmus, struct cpus *cpus);

/* In any letter case; NULL when there is none. */
const struct pmu *pmus_find(const struct pmus *pmus, const char *name);

int pmu_alias_names(const struct pmu *pmu, struct names *names);
bool pmu_find_alias(const struct pmu *pmu, const char *name, struct pmu_alias *alias);

/* Sets the type and config words from "event=0x3c,edge" or a named event, filling `alias` then. */
int pmu_encode(const struct pmu *pmu, const char *terms, struct perf_event_attr *attr,
               struct pmu_alias *alias, struct error *error);

#endif
