#include "profiler/capture/watcher.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "internal/thread.h"

struct watcher {
    struct target *target;
    struct source *source;
    pthread_t thread;
    uint64_t interval;
    int stop_fd; /* an eventfd, or -1: then the thread sees a stop only after the interval */

    pthread_mutex_t lock; /* guards the source's switches and the fields below */
    bool is_delayed, is_paused, is_enabled;
    uint64_t end_time; /* 0 until sampling is over */
    int result;
    struct error error;
};

/* Call it with the lock held. */
static void switch_source(struct watcher *watcher)
{
    struct source *source = watcher->source;
    bool is_wanted = !watcher->is_delayed && !watcher->is_paused;

    if (watcher->end_time || watcher->result < 0 || is_wanted == watcher->is_enabled)
        return;
    watcher->is_enabled = is_wanted;
    if (is_wanted)
        watcher->result = source->ops->enable(source, &watcher->error);
    else
        source->ops->disable(source);
}

/* Returns whether sampling goes on. */
static bool enter_phase(struct watcher *watcher, enum target_phase phase)
{
    struct source *source = watcher->source;

    pthread_mutex_lock(&watcher->lock);
    watcher->is_delayed &= phase != TARGET_MEASURED;
    switch_source(watcher);
    if (!watcher->end_time && (phase == TARGET_ENDED || watcher->result < 0)) {
        watcher->end_time = monotonic_ns();
        source->ops->stop(source);
    }

    bool going_on = !watcher->end_time;
    pthread_mutex_unlock(&watcher->lock);
    return going_on;
}

static void *watch(void *argument)
{
    struct watcher *watcher = argument;

    while (enter_phase(watcher, target_poll(watcher->target)))
        target_wait_or_wake(watcher->target, watcher->interval, watcher->stop_fd);
    return NULL;
}

static void free_watcher(struct watcher *watcher)
{
    if (watcher->stop_fd >= 0)
        close(watcher->stop_fd);
    free(watcher);
}

int watcher_start(struct target *target, struct source *source, uint64_t interval,
                  struct watcher **watcher, struct error *error)
{
    const struct target_spec *spec = target_spec(target);
    struct watcher *made = malloc(sizeof(*made));

    if (!made)
        return error_no_memory(error);
    *made = (struct watcher){.target = target,
                             .source = source,
                             .interval = interval,
                             .stop_fd = eventfd(0, EFD_CLOEXEC),
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .is_delayed = spec->delay,
                             .is_paused = spec->starts_paused,
                             .is_enabled = !spec->delay && !spec->starts_paused};

    int cause = -thread_start(&made->thread, watch, made);
    if (cause) {
        free_watcher(made);
        return error_set(
            error, cause,
            "cannot start a thread: %s; check the limits on memory and processes (ulimit -a)",
            strerror(cause));
    }
    *watcher = made;
    return 0;
}

int watcher_pause(struct watcher *watcher, bool is_paused, struct error *error)
{
    pthread_mutex_lock(&watcher->lock);
    watcher->is_paused = is_paused;
    switch_source(watcher);

    int result = watcher->result;
    if (result < 0)
        *error = watcher->error;
    pthread_mutex_unlock(&watcher->lock);
    return result;
}

uint64_t watcher_end_time(struct watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    uint64_t end_time = watcher->end_time;
    pthread_mutex_unlock(&watcher->lock);
    return end_time;
}

void watcher_stop(struct watcher *watcher)
{
    enter_phase(watcher, TARGET_ENDED);
}

int watcher_finish(struct watcher *watcher, uint64_t *end_time, struct error *error)
{
    watcher_stop(watcher);
    eventfd_write(watcher->stop_fd, 1);
    pthread_join(watcher->thread, NULL);

    int result = watcher->result;
    if (result < 0)
        *error = watcher->error;
    *end_time = watcher->end_time;
    free_watcher(watcher);
    return result;
}
