#include "profiler/push/upload.h"

#include <fcntl.h>
#include <unistd.h>

#include "internal/clock.h"
#include "profiler/capture/input.h"
#include "profiler/format/output_file.h"
#include "profiler/model/text.h"
#include "profiler/model/timestamp.h"
#include "profiler/push/store_profile.h"

#define LONGEST_BACKOFF (60 * NS_PER_SECOND)

static bool is_being_written(const char *path)
{
    struct stat status;
    int fd =
        stat(path, &status) || !S_ISREG(status.st_mode) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    bool in_use = fd >= 0 && output_file_in_use(fd);

    if (fd >= 0)
        close(fd);
    return in_use;
}

int upload_open(struct upload *upload, const char *path, const struct labels *labels,
                struct error *error)
{
    *upload = (struct upload){0};
    if (is_being_written(path))
        return error_set(error, EBUSY, "%s is still being written; push it once it is finished",
                         path);
    upload->catalog = catalog_new();
    if (upload->catalog)
        upload->profile =
            profile_new(upload->catalog, &(struct profile_options){.keep_threads = true});
    if (!upload->profile)
        return error_no_memory(error);

    const struct input_options options = {
        .path_advice = "name each recording, or let the shell do it, as in profiles/app.* without "
                       "quotes"};
    int result = input_read(path, &options, upload->catalog, &upload->profile->sink, error);
    if (result == 0)
        result = view_new(upload->profile, &(struct view_options){0}, &upload->view, error);
    if (result < 0)
        return result;
    labels_describe(labels, upload->view, &upload->name);
    return upload->name.failed ? error_no_memory(error) : 0;
}

void upload_close(struct upload *upload)
{
    view_free(upload->view);
    profile_free(upload->profile);
    catalog_free(upload->catalog);
    buffer_free(&upload->name);
    *upload = (struct upload){0};
}

static void describe_losses(const struct view_event *event, const struct store_profile *profile,
                            struct error *warning)
{
    double total = (double)event->total.weight;
    char pruned[128] = "", cut[128] = "";

    if (profile->pruned_weight)
        snprintf(pruned, sizeof(pruned),
                 "%s ends in " MARKER_PRUNED " in place of its rarest calls",
                 text_percent((double)profile->pruned_weight, total).text);
    if (profile->cut_weight)
        snprintf(cut, sizeof(cut), "%s%s is cut to %d frames", *pruned ? ", and " : "",
                 text_percent((double)profile->cut_weight, total).text, STORE_MAX_DEPTH);
    warning->message[0] = 0;
    if (*pruned || *cut)
        error_describe(warning,
                       "%s is beyond the store's limits, so %s%s; the total is exact, and 'pmcprof "
                       "report' has every stack",
                       event->name, pruned, cut);
}

int upload_send(struct upload *upload, size_t event, struct store *store, struct error *error)
{
    const struct view_event *sent = &upload->view->events.items[event];
    uint64_t start = recording_clock_of(upload->catalog).start;
    struct store_profile profile = {0};
    int result = 0;

    if (sent->total.samples && store_profile_encode(upload->view, event, &profile)) {
        result = error_no_memory(error);
    } else if (sent->total.samples) {
        struct store_request request = {
            .name = buffer_text(&upload->name),
            .from = start / NS_PER_SECOND,
            .until = (start + upload->catalog->duration) / NS_PER_SECOND + 1,
            .body = profile.bytes,
            .size = profile.size,
        };

        result = store_send(store, &request, error);
    }
    if (result == 0)
        describe_losses(sent, &profile, error);
    free(profile.bytes);
    return result;
}

uint64_t upload_backoff(const struct store *store, unsigned failures)
{
    uint64_t pause = failures > 7 ? LONGEST_BACKOFF : NS_PER_SECOND / 4 << failures;

    /* Up to a half more, so that a fleet does not come back all at once. */
    pause += clock_ns(CLOCK_REALTIME) * 7919 % (pause / 2);
    return store_retry_after(store) > pause ? store_retry_after(store) : pause;
}
