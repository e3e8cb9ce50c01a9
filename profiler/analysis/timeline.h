/* A view's samples one by one, in the order of time. It needs a profile that lists its samples. */
#ifndef PMC_ANALYSIS_TIMELINE_H
#define PMC_ANALYSIS_TIMELINE_H

#include "profiler/analysis/view.h"

struct timed_row {
    uint64_t time;   /* when a sample was taken, or a wait began */
    uint64_t weight; /* of this sample alone, in its event's unit */
    struct view_row row;
    uint32_t event; /* a position in the view's */
    int32_t tid;
};

typedef VEC(struct timed_row) timeline;

/* Fills an empty one. `by_thread` puts each thread's samples together. Returns 0 or -ENOMEM. */
int view_timeline(const struct view *view, bool by_thread, timeline *samples);

/* In a timeline by thread: where the thread of `first` ends. */
const struct timed_row *timeline_end_of_thread(const timeline *samples,
                                               const struct timed_row *first);

static inline const struct tally_key *timed_row_key(const struct view *view,
                                                    const struct timed_row *sample)
{
    return &view->profile->tallies.items[sample->row.tally].key;
}

static inline const struct thread_info *timed_row_thread(const struct view *view,
                                                         const struct timed_row *sample)
{
    return &view->catalog->threads.items[timed_row_key(view, sample)->thread];
}

static inline bool timed_row_is_wait(const struct view *view, const struct timed_row *sample)
{
    return view->catalog->events.items[timed_row_key(view, sample)->event].is_off_cpu;
}

#endif
