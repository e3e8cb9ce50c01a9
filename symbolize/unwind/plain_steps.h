/* The walk's inner loop: steps out of callers whose rules only load registers below the CFA. */
#ifndef PMC_UNWIND_PLAIN_STEPS_H
#define PMC_UNWIND_PLAIN_STEPS_H

#include "symbolize/unwind/walk.h"

/*
 * For a walk that has just made a step. Gives the same frames as the general step would, but adds
 * a caller before it has seen that caller's rule. Returns how the walk ended, or STEPPED and the
 * `rule` of the outermost frame, which is as valid as one from walk_rule.
 */
enum stack_end walk_plain_steps(struct walk *walk, const struct rule **rule);

#endif
