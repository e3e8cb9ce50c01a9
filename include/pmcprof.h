/*
 * libpmcprof counts performance events for a region of your own code, a process or a CPU.
 * A count is never 0 without a reason. Link with -lpmcprof.
 *
 * Functions that return int give a negative errno on failure, and pmc_error() then explains it.
 * A handle is for one thread at a time; different handles are independent.
 */
#ifndef PMCPROF_H
#define PMCPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PMC_API __attribute__((visibility("default")))

struct pmc_counters;

enum pmc_target {
    PMC_THREAD,  /* one thread and no other; id 0 is the caller */
    PMC_PROCESS, /* every thread, and all that they start from now on; id 0 is the caller's */
    PMC_CPU,     /* whatever runs on CPU number id */
};

/* Later versions may add fields, in which 0 will mean the default. */
struct pmc_options {
    size_t size; /* sizeof(struct pmc_options) */
    enum pmc_target target;
    int id;
};

enum pmc_status {
    PMC_COUNTED,
    PMC_SCALED,        /* it took turns on the PMU, and the value is an estimate */
    PMC_IDLE,          /* the target did not run, so the value is 0 */
    PMC_NOT_SCHEDULED, /* it never got a counter; this and the following have no value */
    PMC_UNSUPPORTED,
    PMC_DENIED,
};

/* Later versions may add fields. The strings are valid until the next pmc_read or pmc_close. */
struct pmc_count {
    uint64_t value;
    uint64_t raw;          /* before scaling */
    uint64_t time_enabled; /* nanoseconds */
    uint64_t time_running;
    const char *event;
    const char *reason; /* "" only for a plain count above 0 */
    enum pmc_status status;
};

/*
 * Opens stopped counters for a list such as "cycles,instructions:u" or "{cycles,r11}". NULL options
 * mean the calling thread. Bad syntax, an unknown name and an unreachable target fail; an event
 * that cannot be counted here does not, and reads as unsupported or denied.
 */
PMC_API int pmc_open(const char *events, const struct pmc_options *options,
                     struct pmc_counters **counters);

/* Counts add up over every span between a start and a stop, until a reset. */
PMC_API int pmc_start(struct pmc_counters *counters);
PMC_API int pmc_stop(struct pmc_counters *counters);
PMC_API int pmc_reset(struct pmc_counters *counters);

/*
 * Fills up to `capacity` counts, in the order of the list, and returns how many events there are.
 * `count_size` is sizeof(struct pmc_count). The counters may be running.
 */
PMC_API int pmc_read(struct pmc_counters *counters, struct pmc_count *counts, size_t capacity,
                     size_t count_size);

/* Accepts NULL. */
PMC_API void pmc_close(struct pmc_counters *counters);

/* The cause and the remedy of the calling thread's latest failure. */
PMC_API const char *pmc_error(void);

#ifdef __cplusplus
}
#endif

#endif
