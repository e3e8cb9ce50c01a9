/*
 * A thread that enables a source after the delay and stops it when the target ends. It is on time
 * however far behind the reader of the records is.
 */
#ifndef PMC_CAPTURE_WATCHER_H
#define PMC_CAPTURE_WATCHER_H

#include "profiler/source/source.h"
#include "profiler/target/target.h"

struct watcher;

/*
 * Borrows both. Nothing else may use the target until watcher_finish. The source is enabled already
 * unless the target has a delay or starts paused. The target is polled at least every `interval`.
 */
int watcher_start(struct target *target, struct source *source, uint64_t interval,
                  struct watcher **watcher, struct error *error);

/* Switches the source off, or on again if the delay is over. Fails if enabling it does. */
int watcher_pause(struct watcher *watcher, bool is_paused, struct error *error);

/* When sampling ended, or 0. */
uint64_t watcher_end_time(struct watcher *watcher);

/* Stops the source now. */
void watcher_stop(struct watcher *watcher);

/* Stops and frees it, and gives the time when sampling ended. Fails if enabling the source did. */
int watcher_finish(struct watcher *watcher, uint64_t *end_time, struct error *error);

#endif
