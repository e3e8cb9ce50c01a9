/* What the tracer does each time that a thread stops or exits. */
#ifndef PMC_SOURCE_TIMER_STOPS_H
#define PMC_SOURCE_TIMER_STOPS_H

#include "profiler/source/timer/tracees.h"

/* Deals with one stop or exit, and lets the thread go on. False when there was none. */
bool stops_handle_next(struct tracees *tracees);

/* Tells the user how tracing will change the program that the thread runs. */
void stops_examine_program(struct tracees *tracees, struct tracee *tracee);

#endif
