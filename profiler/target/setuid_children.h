/*
 * The kernel drops a task's counters, without a word, when it runs a setuid or setgid program.
 * This looks for such processes under a launched command. One that comes and goes between two looks
 * is not seen, nor any when we are root, whose children change their ids without loss too.
 */
#ifndef PMC_TARGET_SETUID_CHILDREN_H
#define PMC_TARGET_SETUID_CHILDREN_H

#include <stdbool.h>
#include <stdint.h>

#include "internal/error.h"

/* True, with a warning, if the process or a descendant has other ids than we do. */
bool setuid_children_find(int32_t pid, struct error *warning);

#endif
