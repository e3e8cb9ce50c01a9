/* The words that head a report, in any format. These append to `text`. */
#ifndef PMC_OUTPUT_SUMMARY_H
#define PMC_OUTPUT_SUMMARY_H

#include "profiler/output/output.h"

/* "recorded for 1.2 s on HOST, CPU, Linux 6.1" */
void describe_recording(struct buffer *text, const struct catalog *catalog);

/* "no usable PMU", or nothing. The first is led by `lead`, and the others by a comma. */
void describe_machine_limits(struct buffer *text, const struct catalog *catalog, const char *lead);

/* "--focus 'parse' --tid 7", or nothing when all samples are shown. */
void describe_filters(struct buffer *text, const struct view *view);

/* "400 ms in 400 samples" */
void describe_cost(struct buffer *text, const struct view *view, const struct view_event *event,
                   const struct cost *cost);

/* "400 ms in 400 samples, 100.0% whole stacks, 99.5% coverage" */
void describe_event(struct buffer *text, const struct view *view, const struct view_event *event);

/* The heading of a terminal report. Returns 0 or -ENOMEM. */
int put_summary(FILE *out, const struct view *view, const struct output_options *options);

/* Its end: a paragraph of warnings, if there are any. */
void put_warnings(FILE *out, const struct notices *notices, const struct output_options *options);

/* The style, or NULL where colour is unwanted. */
static inline const char *styled(const struct output_options *options, const char *style)
{
    return options->color ? style : NULL;
}

#endif
