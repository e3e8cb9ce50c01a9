/* The steps of view_new. */
#ifndef PMC_ANALYSIS_VIEW_PARTS_H
#define PMC_ANALYSIS_VIEW_PARTS_H

#include "profiler/analysis/view.h"

static inline bool view_passes(const struct view *view, const struct stack_verdicts *verdicts,
                               const struct tally *tally)
{
    struct sample sample = tally_sample(tally);

    return stack_verdicts_pass(verdicts, view->catalog, &sample);
}

/* Adds the events that the options ask for, without their rows. */
int view_choose_events(struct view *view, const struct stack_verdicts *verdicts,
                       struct error *error);

/* Adds each event's rows and their stacks. */
int view_add_rows(struct view *view, const struct stack_verdicts *verdicts, struct error *error);

#endif
