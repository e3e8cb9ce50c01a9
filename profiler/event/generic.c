#include "profiler/event/generic.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "internal/vec.h"

#define HARDWARE(code) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##code
#define SOFTWARE(code) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##code

static const struct generic_event plain_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "cycles", "Core clock cycles", false},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS), "instructions", "Instructions completed", false},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES), "references",
     "Cache accesses: last level on x86, level 1 data on ARM", false},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), "misses", "Misses among cache-references",
     false},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "branches",
     "Branch instructions", false},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "misses", "Mispredicted branches", false},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "cycles", "Cycles of the bus clock", false},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), "cycles",
     "Cycles with no instruction to issue", false},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), "cycles",
     "Cycles spent waiting for data or an execution unit", false},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "cycles",
     "Cycles at a fixed rate, whatever the core's frequency", false},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "nanoseconds", "Time on a CPU, by the CPU's timer",
     false},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK), "nanoseconds", "Time on a CPU, by the task's clock",
     false},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "faults", "Page faults of every kind", false},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "faults", "Page faults served from memory",
     false},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "faults",
     "Page faults that waited for storage", false},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "switches", "Times a task left its CPU",
     true},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "migrations",
     "Times a task moved to another CPU", true},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "faults",
     "Unaligned accesses that the kernel completed", false},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "faults",
     "Instructions that the kernel emulated", false},
};

/* Both tables are in the kernel's order. */
static const struct {
    const char *name, *meaning;
} caches[] = {
    {"L1-dcache", "level 1 data cache"}, {"L1-icache", "level 1 instruction cache"},
    {"LLC", "last-level cache"},         {"dTLB", "data TLB"},
    {"iTLB", "instruction TLB"},         {"branch", "branch predictor"},
    {"node", "local NUMA node"},
};

static const struct {
    const char *accesses, *misses, *meaning;
} operations[] = {
    {"loads", "load-misses", "Reads"},
    {"stores", "store-misses", "Writes"},
    {"prefetches", "prefetch-misses", "Prefetches"},
};

bool generic_event_at(size_t index, struct generic_event *event)
{
    if (index < ARRAY_COUNT(plain_events)) {
        *event = plain_events[index];
        return true;
    }
    index -= ARRAY_COUNT(plain_events);

    size_t miss = index % 2;
    size_t operation = index / 2 % ARRAY_COUNT(operations);
    size_t cache = index / 2 / ARRAY_COUNT(operations);
    if (cache >= ARRAY_COUNT(caches))
        return false;

    *event = (struct generic_event){
        .type = PERF_TYPE_HW_CACHE,
        .config = (uint32_t)(cache | operation << 8 | miss << 16),
        .unit = miss ? "misses" : "accesses",
    };
    snprintf(event->name, sizeof(event->name), "%s-%s", caches[cache].name,
             miss ? operations[operation].misses : operations[operation].accesses);
    snprintf(event->description, sizeof(event->description), "%s that %s the %s",
             operations[operation].meaning, miss ? "missed" : "went to", caches[cache].meaning);
    return true;
}

/* As in perf, "LLC-misses" is "LLC-load-misses". */
static bool is_short_for(const char *name, const char *full)
{
    const char *load = strstr(full, "load-misses");

    return load && strncasecmp(name, full, (size_t)(load - full)) == 0 &&
           strcasecmp(name + (load - full), "misses") == 0;
}

bool generic_event_find(const char *name, struct generic_event *event)
{
    for (size_t i = 0; generic_event_at(i, event); i++)
        if (strcasecmp(name, event->name) == 0 || is_short_for(name, event->name) ||
            (event->alias && strcasecmp(name, event->alias) == 0))
            return true;
    return false;
}
