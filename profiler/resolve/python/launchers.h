#ifndef PMC_RESOLVE_PYTHON_LAUNCHERS_H
#define PMC_RESOLVE_PYTHON_LAUNCHERS_H

#include "profiler/target/target.h"

/*
 * Whether a task that inherits the target's events could turn out to run Python. That is so for a
 * script, and for a program that uses CPython or can start other programs.
 */
bool target_may_start_python(const struct target_spec *spec);

#endif
