/* Costs as a Python programmer counts them: native code is part of the function that called it. */
#ifndef PMC_ANALYSIS_PYTHON_COSTS_H
#define PMC_ANALYSIS_PYTHON_COSTS_H

#include "profiler/analysis/view.h"

/* Whether some Python frame has a native one below it. */
bool view_has_python_callers(const struct view *view);

/*
 * As view_frame_costs and view_wait_costs, but each sample is the own cost of its innermost Python
 * frame. Fills two arrays, by frame, for the caller to free in any case. Returns 0 or -ENOMEM.
 */
int view_python_costs(const struct view *view, const struct view_event *event,
                      struct tree_cost **costs, struct wait_cost **waits);

#endif
