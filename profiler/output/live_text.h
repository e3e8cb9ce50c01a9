/* The words and columns of `top`, for its screen and for its snapshots alike. */
#ifndef PMC_OUTPUT_LIVE_TEXT_H
#define PMC_OUTPUT_LIVE_TEXT_H

#include "internal/buffer.h"
#include "profiler/analysis/live.h"

#define LIVE_FUNCTION_COLUMNS "  Self   Total  Module              Function"
#define LIVE_CALLER_COLUMNS " Share  Module              Caller"

/* These append one line of plain text, without its newline. Names shrink to fit `columns`. */
void live_describe_event(const struct live_profile *profile, uint32_t event, struct buffer *line);
void live_describe_function(const struct catalog *catalog, const struct live_row *row, double whole,
                            size_t columns, struct buffer *line);
void live_describe_caller(const struct catalog *catalog, const struct live_row *row, double whole,
                          size_t columns, struct buffer *line);

/* The catalog's notices, then those of each event. Until `is_final`, none asks for more samples. */
int live_gather_notices(const struct live_profile *profile, bool is_final, struct notices *notices);

/* The hottest `limit` functions of every event. Returns 0 or -ENOMEM. */
int write_live_snapshot(FILE *out, const struct live_profile *profile, uint64_t elapsed,
                        size_t limit);

#endif
