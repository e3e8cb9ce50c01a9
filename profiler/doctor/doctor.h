/* Finds out what works on this machine for this user, by trying each thing. */
#ifndef PMC_DOCTOR_DOCTOR_H
#define PMC_DOCTOR_DOCTOR_H

#include <stdbool.h>
#include <stddef.h>

#include "internal/error.h"

enum check_status {
    CHECK_OK,
    CHECK_LIMITED, /* profiling works, without this */
    CHECK_FAILED,  /* profiling does not work, or gives a wrong answer */
};

struct check {
    const char *name;
    const char *pmu; /* the kind of core that it ran on, where that matters; else NULL */
    enum check_status status;
    struct error detail; /* what was seen, or the cause and the remedy */
};

/* Runs one check; false past the last. If the first fails, the others only repeat its reason. */
bool doctor_run(size_t index, struct check *check);

#endif
