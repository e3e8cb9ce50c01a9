/* A command that is forked first and runs only when told, so that counters can be put on it. */
#ifndef PMC_TARGET_LAUNCH_H
#define PMC_TARGET_LAUNCH_H

#include <stdbool.h>
#include <stdint.h>

#include "internal/error.h"

struct launch {
    int32_t pid; /* 0 when there is none, or it has been reaped */
    int channel; /* -1 once the command has been released */
    int status;  /* as a shell gives it, once reaped */
};

/*
 * Notes the signal dispositions and the descriptor limit that every command is to start with.
 * Only the first call counts, so make it before changing any of them.
 */
void launch_remember_environment(void);

/*
 * The kernel drops a task's counters, without a word, at an exec that changes its privileges.
 * Returns what about the program would cause that, such as "is setuid", or NULL.
 */
const char *launch_obstacle(const char *name);

/* The file that the command would run. `path` has room for PATH_MAX bytes. */
bool launch_find_program(const char *name, char *path);

int launch_fork(struct launch *launch, char *const *command, struct error *error);

/* Lets our other children trace the held command, which Yama otherwise allows only to us. */
void launch_permit_tracing(const struct launch *launch);

int launch_release(struct launch *launch, const char *name, struct error *error);

/* Does not reap it, so its pid stays safe to signal. */
bool launch_has_exited(const struct launch *launch);

/* A command that was never released exits without running. */
void launch_reap(struct launch *launch);

#endif
