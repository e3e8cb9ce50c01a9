/*
 * The flight recorder's memory: the last few parts of a capture that is cut at intervals. Each part
 * is an ordinary recording in a memory file, so it is as compact as one, and needs no binary later.
 */
#ifndef PMC_CONTINUOUS_WINDOW_H
#define PMC_CONTINUOUS_WINDOW_H

#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"

#define WINDOW_MAX_BYTES ((uint64_t)64 << 20)

struct window;

/* Keeps the latest `span` nanoseconds. NULL when memory runs out. */
struct window *window_new(uint64_t span);
void window_free(struct window *window);

/* Whether the part that is being recorded should end. */
bool window_part_is_full(const struct window *window, uint64_t duration, uint64_t bytes);

/* Begins a part, and gives the descriptor to write it to, which the window owns. Or fails. */
int window_begin_part(struct window *window, struct error *error);

/* Ends that part at `end_time`, of monotonic_ns, and drops those that are no longer needed. */
void window_end_part(struct window *window, uint64_t duration, uint64_t end_time);

/*
 * A catalog for window_read, with the events of `model` and the time when the window starts.
 * NULL when memory runs out.
 */
struct catalog *window_new_catalog(const struct window *window, const struct catalog *model);

/* Passes on the ended parts as one recording that starts where the window does. */
int window_read(const struct window *window, struct catalog *catalog, struct sink *sink,
                struct error *error);

#endif
