#include "profiler/source/rings/watcher.h"

#include "internal/clock.h"
#include "internal/thread.h"

/* How long the thread may outlive a watcher_stop from elsewhere. */
#define WATCH_INTERVAL (100 * NS_PER_MS)

/* Returns whether sampling is still to be watched. */
static bool enter_phase(struct watcher *watcher, enum target_phase phase)
{
    pthread_mutex_lock(&watcher->lock);
    if (!watcher->end_time && phase == TARGET_MEASURED && !watcher->enabled) {
        watcher->enabled = true;
        watcher->result = sampler_enable(watcher->sampler, &watcher->error);
    }
    if (!watcher->end_time && (phase == TARGET_ENDED || watcher->result < 0)) {
        watcher->end_time = monotonic_ns();
        sampler_disable(watcher->sampler);
        drain_finish(watcher->drain);
    }

    bool going_on = !watcher->end_time;
    pthread_mutex_unlock(&watcher->lock);
    return going_on;
}

static void *watch(void *argument)
{
    struct watcher *watcher = argument;

    while (enter_phase(watcher, target_poll(watcher->target)))
        target_wait(watcher->target, WATCH_INTERVAL);
    return NULL;
}

int watcher_start(struct watcher *watcher, struct error *error)
{
    pthread_mutex_init(&watcher->lock, NULL);

    int cause = -thread_start(&watcher->thread, watch, watcher);
    watcher->running = cause == 0;
    if (cause)
        return error_set(error, cause, "cannot start a thread: %s; raise the limit (ulimit -u)",
                         strerror(cause));
    return 0;
}

void watcher_stop(struct watcher *watcher)
{
    if (watcher->running)
        enter_phase(watcher, TARGET_ENDED);
}

int watcher_join(struct watcher *watcher, struct error *error)
{
    if (watcher->running) {
        watcher_stop(watcher);
        pthread_join(watcher->thread, NULL);
        pthread_mutex_destroy(&watcher->lock);
        watcher->running = false;
    }
    if (watcher->result < 0)
        *error = watcher->error;
    return watcher->result;
}
