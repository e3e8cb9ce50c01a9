/* The outputs of a finished comparison. */
#ifndef PMC_OUTPUT_DIFF_H
#define PMC_OUTPUT_DIFF_H

#include "profiler/analysis/comparison.h"
#include "profiler/model/text.h"
#include "profiler/output/output.h"

/* As output_writer. */
typedef int diff_writer(FILE *out, const struct comparison *comparison,
                        const struct output_options *options);

diff_writer write_diff_text, write_diff_folded, write_diff_svg, write_diff_json,
    write_diff_markdown;

/* Fails with -E2BIG where that writer's output would be past a limit. */
int diff_check_limits(const struct comparison *comparison, diff_writer *write, struct error *error);

/* The words that they share. "+10.2", in percentage points. */
struct figure diff_points(double share);

/* "+5.1 to +15.0" */
struct figure diff_interval(const struct change *share);

/* "+33%", "new" or "gone"; "~" when it is within the noise. */
struct figure diff_growth(const struct change *cost);

/* "+12.0% (+5.5% to +18.5%)" */
struct figure diff_total(const struct change *total);

/* Appends "2.00 s a run in 4,000 samples from 2 recordings". */
void describe_side(struct buffer *text, const struct comparison *comparison, enum side side);

/* What the intervals allow for. */
const char *describe_intervals(const struct comparison *comparison);

#endif
