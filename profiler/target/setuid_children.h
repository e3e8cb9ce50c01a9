/*
 * The kernel drops a task's counters, without a word, when it runs a setuid or setgid program.
 * This looks for such processes under a launched command, by their ids. It misses one that starts
 * and exits between two searches. It finds none when we are root, because root's children can also
 * change their ids with setuid(), which keeps the counters.
 */
#ifndef PMC_TARGET_SETUID_CHILDREN_H
#define PMC_TARGET_SETUID_CHILDREN_H

#include <stdbool.h>
#include <stdint.h>

#include "internal/error.h"

/* True, with a warning, if the process or a descendant has other ids than we do. */
bool setuid_children_find(int32_t pid, struct error *warning);

#endif
