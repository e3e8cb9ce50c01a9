#include "profiler/cli/push/push_file.h"

#include "internal/clock.h"
#include "profiler/cli/common/cli.h"

#define TRIES 4
#define LONGEST_PAUSE (60 * NS_PER_SECOND)

static int send_patiently(struct upload *upload, size_t event, struct store *store,
                          struct error *error)
{
    for (unsigned failures = 1;; failures++) {
        int result = upload_send(upload, event, store, error);
        uint64_t pause = upload_backoff(store, failures);

        if (result != -EAGAIN || failures == TRIES || pause > LONGEST_PAUSE)
            return result;
        nanosleep(
            &(struct timespec){(time_t)(pause / NS_PER_SECOND), (long)(pause % NS_PER_SECOND)},
            NULL);
    }
}

bool push_file(struct push_run *run, const char *path)
{
    struct upload upload = {0};
    struct error error;
    bool is_read = upload_open(&upload, path, run->labels, &error) == 0;
    bool goes_on = true;
    size_t shown = 0;

    run->has_failed |= !is_read;
    if (!is_read)
        cli_message(run->failure_prefix, "%s", error.message);
    if (is_read && upload.catalog->incomplete)
        cli_show_notices(&upload.catalog->notices, &shown);
    for (size_t i = 0; is_read && goes_on && i < upload.view->events.count; i++) {
        const struct view_event *event = &upload.view->events.items[i];
        int result = send_patiently(&upload, i, run->store, &error);

        if (result < 0)
            cli_message(run->failure_prefix, "cannot push %s of %s: %s", event->name, path,
                        error.message);
        else if (error.message[0])
            cli_warning("%s: %s", path, error.message);
        run->profiles_sent += result == 0 && event->total.samples;
        run->has_failed |= result < 0;
        goes_on = result == 0 || result == -EBADMSG;
    }
    upload_close(&upload);
    return goes_on;
}

void push_summarise(const struct push_run *run)
{
    if (run->profiles_sent || !run->has_failed)
        cli_note("pushed %zu profile%s to %s", run->profiles_sent,
                 run->profiles_sent == 1 ? "" : "s", store_name(run->store));
}
