#include "profiler/cli/push/backlog.h"

#include <limits.h>
#include <unistd.h>

#include "internal/clock.h"
#include "profiler/cli/common/cli.h"
#include "profiler/continuous/series.h"

/* A setting takes a person to mend, but a renewed token should be picked up without a restart. */
#define PAUSE_AFTER_DENIAL (300 * NS_PER_SECOND)

int backlog_open(struct backlog *backlog, const char *series, struct store *store,
                 const struct labels *labels, struct error *error)
{
    struct names stamps;
    int result = series_list_stamps(series, &stamps, error);
    size_t count = stamps.list.count;

    *backlog = (struct backlog){series, store, labels, .bookmark.fd = -1};
    if (result == 0)
        result = bookmark_open(&backlog->bookmark, series,
                               count ? stamps.list.items[count - 1] : "", error);
    names_free(&stamps);
    return result;
}

void backlog_close(struct backlog *backlog)
{
    bookmark_close(&backlog->bookmark);
    names_free(&backlog->stamps);
}

static bool waits(const struct backlog *backlog, const char *stamp)
{
    int order = strcmp(stamp, backlog->bookmark.stamp);

    return order > 0 || (order == 0 && backlog->bookmark.events != ALL_EVENTS);
}

static void note_deleted(struct backlog *backlog, const char *stamp)
{
    if (!backlog->deleted++)
        cli_warning("%s.%s was deleted before the store took it; to outlast longer outages, raise "
                    "--switch-max-files or --switch-max-size",
                    backlog->series, stamp);
}

/* Keeps the old list if the directory cannot be read, which the recorder reports. */
static void look_for_files(struct backlog *backlog)
{
    struct names stamps;
    struct error ignored;

    if (series_list_stamps(backlog->series, &stamps, &ignored) < 0) {
        names_free(&stamps);
        return;
    }
    vec_for_each(stamp, &backlog->stamps.list)
        if (waits(backlog, *stamp) && !names_find(&stamps, *stamp))
            note_deleted(backlog, *stamp);
    names_free(&backlog->stamps);
    backlog->stamps = stamps;
}

static void move_bookmark(struct backlog *backlog, const char *stamp, unsigned events)
{
    struct error error;

    if (bookmark_move(&backlog->bookmark, stamp, events, &error) < 0 &&
        !backlog->told_of_bookmark) {
        cli_warning("%s", error.message);
        backlog->told_of_bookmark = true;
    }
}

static void note_failure(struct backlog *backlog, int failure, const struct error *error)
{
    if (failure != backlog->failure)
        cli_warning("%s; files wait on disk, and are tried again", error->message);
    backlog->failure = failure;
    backlog->failures++;
    backlog->next_try =
        monotonic_ns() + (failure == -EACCES ? PAUSE_AFTER_DENIAL
                                             : upload_backoff(backlog->store, backlog->failures));
}

/* A store words one cause with each profile's own times and sizes. */
static bool differ_beyond_digits(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a != *b;
    }
}

static void note_refusal(struct backlog *backlog, const char *path, const struct error *error)
{
    if (differ_beyond_digits(error->message, backlog->last_refusal.message))
        cli_warning("%s is not uploaded, and is not tried again: %s", path, error->message);
    backlog->last_refusal = *error;
    backlog->refused++;
}

static void note_answer(struct backlog *backlog, const char *path, int result,
                        const struct error *error)
{
    if (backlog->failure)
        cli_note("%s answers again", store_name(backlog->store));
    backlog->failure = 0;
    backlog->failures = 0;
    if (result < 0) {
        note_refusal(backlog, path, error);
        return;
    }
    backlog->sent++;
    if (error->message[0] && !backlog->told_of_pruning)
        cli_warning("%s: %s", path, error->message);
    backlog->told_of_pruning |= error->message[0] != 0;
}

static int send_events(struct backlog *backlog, struct upload *upload, const char *stamp,
                       const char *path, struct error *error)
{
    unsigned first = strcmp(stamp, backlog->bookmark.stamp) == 0 ? backlog->bookmark.events : 0;

    for (unsigned event = first; event < upload->view->events.count; event++) {
        if (!upload->view->events.items[event].total.samples)
            continue;

        int result = upload_send(upload, event, backlog->store, error);
        if (result < 0 && result != -EBADMSG)
            return result;
        move_bookmark(backlog, stamp, event + 1);
        note_answer(backlog, path, result, error);
    }
    return 0;
}

/* Returns false if the file still waits. */
static bool send_file(struct backlog *backlog, const char *stamp)
{
    char path[PATH_MAX];
    struct upload upload;
    struct error error;

    snprintf(path, sizeof(path), "%s.%s", backlog->series, stamp);

    int result = upload_open(&upload, path, backlog->labels, &error);
    if (result == 0) {
        result = send_events(backlog, &upload, stamp, path, &error);
    } else if (result != -ENOMEM) {
        if (access(path, F_OK))
            note_deleted(backlog, stamp);
        else
            note_refusal(backlog, path, &error);
        result = 0;
    }
    upload_close(&upload);
    if (result < 0)
        note_failure(backlog, result, &error);
    else
        move_bookmark(backlog, stamp, ALL_EVENTS);
    return result == 0;
}

void backlog_send(struct backlog *backlog)
{
    look_for_files(backlog);
    if (monotonic_ns() < backlog->next_try)
        return;
    backlog->next_try = 0;
    vec_for_each(stamp, &backlog->stamps.list)
        if (waits(backlog, *stamp) && !send_file(backlog, *stamp))
            return;
}

void backlog_finish(struct backlog *backlog)
{
    size_t waiting = 0;

    if (backlog->failure != -EACCES && !store_retry_after(backlog->store))
        backlog->next_try = 0;
    backlog_send(backlog);
    vec_for_each(stamp, &backlog->stamps.list)
        waiting += waits(backlog, *stamp);
    cli_note("pushed %zu profile%s to %s", backlog->sent, backlog->sent == 1 ? "" : "s",
             store_name(backlog->store));
    if (backlog->refused || backlog->deleted)
        cli_warning("never uploaded: %zu turned down, and %zu %s waited", backlog->refused,
                    backlog->deleted,
                    backlog->deleted == 1 ? "file deleted while it" : "files deleted while they");
    if (waiting)
        cli_warning("files still waiting for the store: %zu; the next 'record --push' with this -o "
                    "sends them",
                    waiting);
}
