/* The frames that --hide and --own-code leave out. Their weight goes to the nearest caller left. */
#ifndef PMC_ANALYSIS_HIDDEN_FRAMES_H
#define PMC_ANALYSIS_HIDDEN_FRAMES_H

#include "profiler/analysis/stack_filter.h"

/* The one frame of a stack that has no other left. */
#define MARKER_HIDDEN "[hidden]"

/* A zeroed one hides nothing. */
struct hidden_frames {
    bool *by_function;
    bool *by_file;    /* by string */
    bool has_matched; /* the pattern of --hide matches some function */
};

/* `filter` may be NULL. The catalog's names must be final. Returns 0 or -ENOMEM. */
int hidden_frames_init(struct hidden_frames *hidden, const struct stack_filter *filter,
                       const struct catalog *catalog);
void hidden_frames_free(struct hidden_frames *hidden);

static inline bool frame_is_hidden(const struct hidden_frames *hidden,
                                   const struct source_frame *frame)
{
    return hidden->by_function &&
           (hidden->by_function[frame->function] || hidden->by_file[frame->file]);
}

#endif
