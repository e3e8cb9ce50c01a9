/* What is measured, and for how long: a command, running tasks, or whole CPUs. */
#ifndef PMC_TARGET_TARGET_H
#define PMC_TARGET_TARGET_H

#include <stdbool.h>
#include <stdint.h>

#include "internal/error.h"
#include "profiler/target/target_spec.h"

enum target_phase {
    TARGET_DELAYED,
    TARGET_MEASURED,
    TARGET_ENDED, /* every task has exited, or the duration is over */
};

struct target;

/* Forks the command, if any, and holds it before exec. Borrows the spec. */
int target_open(const struct target_spec *spec, struct target **target, struct error *error);

const struct target_spec *target_spec(const struct target *target);

struct scope;

/* Where this target's counters go. Valid for as long as the target. */
const struct scope *target_scope(const struct target *target);

/* Before target_start: as launch_permit_tracing, for the command. */
void target_permit_tracing(const struct target *target);

/* Lets the command run, and starts the clock for the delay and the duration. Fails if exec does. */
int target_start(struct target *target, struct error *error);

/* Never blocks. */
enum target_phase target_poll(struct target *target);

/* Sleeps until the phase may have changed, a signal arrives, or `timeout` nanoseconds pass. */
void target_wait(struct target *target, uint64_t timeout);

/* The same, or until the descriptor is readable. */
void target_wait_or_wake(struct target *target, uint64_t timeout, int wake_fd);

/* Once measuring is over: true, the first time, if a part of the command could not be measured. */
bool target_take_warning(struct target *target, struct error *warning);

/* The command's pid, or 0 when there is none or it has been reaped. */
int32_t target_command_pid(const struct target *target);

/*
 * Waits for the command and returns its status as a shell would: 128 + signal if it was killed,
 * 127 not found, 126 not executable. With `terminate`, one that still runs is first sent SIGTERM,
 * and dying of that counts as 0. Without a command, 0. Attached tasks are never signalled.
 */
int target_finish(struct target *target, bool terminate);

/* A command that was never started exits without running. */
void target_free(struct target *target);

#endif
