/* The ratios between a view's events. */
#ifndef PMC_ANALYSIS_RATIO_H
#define PMC_ANALYSIS_RATIO_H

#include "internal/ratio.h"
#include "profiler/analysis/view.h"

/* With this many on each side, a ratio's standard error is at most a fifth of it. */
#define RATIO_MIN_SAMPLES 50

typedef VEC(struct ratio) ratio_list;

/* Fills an empty list with those that the view's events allow. Returns 0 or -ENOMEM. */
int find_ratios(const struct view *view, ratio_list *ratios);

/* Negative when it would rest on too few samples. */
double ratio_value(const struct cost *numerator, const struct cost *denominator);

#endif
