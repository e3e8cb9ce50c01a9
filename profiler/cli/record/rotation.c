#include "profiler/cli/record/rotation.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "notice/sampling.h"
#include "profiler/continuous/series.h"

/* After a failed write, a new file is tried this often, and begun only if it has this much room. */
#define RETRY_INTERVAL NS_PER_SECOND
#define ROOM_TO_RESUME (64 * 1024)

#define SHORTEST_LAST_FILE (50 * NS_PER_MS)

struct rotation {
    struct destination base;
    struct file_series *series;
    struct series_file file, previous_file;
    bool has_started;
    bool has_earlier_samples; /* in a finished file of this run */
    uint64_t end_time;        /* by --duration, or 0 */

    bool is_stalled; /* a write has failed, and no file has been begun since */
    uint64_t stalled_at, unwritten;
};

static struct rotation *rotation_of(struct destination *self)
{
    return (struct rotation *)self;
}

static void note_failure(struct rotation *rotation, const struct draft *draft)
{
    if (!draft->failure || rotation->is_stalled)
        return;
    rotation->is_stalled = true;
    rotation->stalled_at = monotonic_ns();
    cli_warning("%s; samples are dropped and counted until a file can be written again",
                draft->error.message);
}

/* Otherwise a nearly full disk would get a useless stub at every try. */
static int check_room(const struct series_file *file, struct error *error)
{
    int cause = posix_fallocate(file->fd, 0, ROOM_TO_RESUME);

    if (ftruncate(file->fd, 0) == 0 && cause != ENOSPC && cause != EDQUOT)
        return 0;
    return error_set(error, ENOSPC, "cannot write %s: %s; free some space", file->path,
                     strerror(ENOSPC));
}

static int note_recovery(struct rotation *rotation, struct error *error)
{
    struct notices *notices = &rotation->base.draft->catalog->notices;
    size_t shown = notices->list.count;
    uint64_t seconds = (monotonic_ns() - rotation->stalled_at + NS_PER_SECOND / 2) / NS_PER_SECOND;

    if (notices_add(notices,
                    NOTICE(notice_writing_resumed, .figures = {rotation->unwritten, seconds})))
        return error_no_memory(error);
    cli_show_notices(notices, &shown);
    rotation->is_stalled = false;
    rotation->unwritten = 0;
    return 0;
}

static int begin(struct destination *self, struct error *error)
{
    struct rotation *rotation = rotation_of(self);
    struct series_file *file = &rotation->file;
    struct draft *draft = self->draft;
    int result = series_create(rotation->series, file, error);

    if (result == 0 && rotation->is_stalled)
        result = check_room(file, error);
    if (result == 0)
        result = draft_write_to(draft, file->fd, file->path, NULL, error);
    draft->outlives_failure = true;
    if (result == 0)
        return rotation->is_stalled ? note_recovery(rotation, error) : 0;
    series_discard(file);
    if (!rotation->has_started || result == -ENOMEM)
        return result;
    draft->failure = result;
    draft->error = *error;
    return 0;
}

static int confirm(struct destination *self, struct error *error)
{
    uint64_t interval = self->options->continuous.interval;
    uint64_t duration = self->options->target.duration;

    (void)error;
    rotation_of(self)->has_started = true;
    rotation_of(self)->end_time = duration ? self->cut_time + duration : 0;
    self->due = interval ? self->cut_time + interval : 0;
    return 0;
}

static bool wants_cut(struct destination *self, uint64_t now)
{
    const struct continuous_options *options = &self->options->continuous;
    struct rotation *rotation = rotation_of(self);
    bool is_due = self->due && now >= self->due;

    note_failure(rotation, self->draft);
    if (is_due)
        self->due = now + options->interval - (now - self->due) % options->interval;
    if (self->draft->failure)
        return now - self->cut_time >= RETRY_INTERVAL;
    /* The rest would be an all but empty file, which could push a full one out of the series. */
    if (rotation->end_time && now + SHORTEST_LAST_FILE > rotation->end_time)
        return false;
    return is_due || (options->size && recording_writer_size(self->draft->writer) >= options->size);
}

static void set_aside(struct destination *self)
{
    struct rotation *rotation = rotation_of(self);

    note_failure(rotation, self->previous);
    rotation->unwritten += self->previous->unwritten;
    rotation->previous_file = rotation->file;
    rotation->file = (struct series_file){0};
}

static void retire(struct destination *self, bool succeeded)
{
    struct rotation *rotation = rotation_of(self);
    struct series_file *file = &rotation->previous_file;
    struct error error;

    if (!file->path)
        return;

    uint64_t size = (uint64_t)lseek(file->fd, 0, SEEK_CUR);
    if (series_publish(rotation->series, file, succeeded, &error) < 0)
        cli_warning("%s", error.message);
    rotation->has_earlier_samples |=
        succeeded && record_summary_has_samples(&self->previous->summary);
    if (succeeded)
        record_summary_print_line(&self->previous->summary, self->previous->name, size);
}

static int end(struct destination *self, struct error *error)
{
    struct rotation *rotation = rotation_of(self);
    struct draft *draft = self->draft;
    struct error later;
    uint64_t dropped = rotation->unwritten + draft->unwritten;
    int result =
        draft->failure
            ? error_set(error, -draft->failure, "%s; the last %" PRIu64 " %s dropped",
                        draft->error.message, dropped, dropped == 1 ? "sample was" : "samples were")
            : recording_writer_finish(draft->writer, error);

    if (rotation->file.path) {
        int published =
            series_publish(rotation->series, &rotation->file, result == 0, result ? &later : error);

        result = result ? result : published;
    }

    char pattern[PATH_MAX];
    snprintf(pattern, sizeof(pattern), "%s.*", self->options->output);
    if (result || !rotation->has_earlier_samples)
        return result ? result : destination_present(self, draft, pattern, error);

    /* The last file is only what was left over, so advice on its samples would mislead. */
    cli_show_notices(&draft->catalog->notices, &self->notices_shown);
    record_summary_print_line(&draft->summary, draft->name, recording_writer_size(draft->writer));
    record_summary_suggest(pattern);
    return 0;
}

static void free_rotation(struct destination *self)
{
    struct rotation *rotation = rotation_of(self);
    struct error ignored;

    if (rotation->has_started && rotation->file.path)
        series_publish(rotation->series, &rotation->file, false, &ignored);
    series_discard(&rotation->file);
    series_free(rotation->series);
    free(rotation);
}

int rotation_open(const struct record_options *options, struct destination **destination,
                  struct error *error)
{
    static const struct destination_ops ops = {
        .begin = begin,
        .confirm = confirm,
        .end = end,
        .free = free_rotation,
        .wants_cut = wants_cut,
        .set_aside = set_aside,
        .retire = retire,
    };
    struct rotation *rotation = malloc(sizeof(*rotation));

    if (!rotation)
        return error_no_memory(error);
    *rotation = (struct rotation){.base = {.ops = &ops, .options = options}};

    int result = series_open(options->output, options->continuous.limits, &rotation->series, error);
    if (result < 0)
        free(rotation);
    else
        *destination = &rotation->base;
    return result;
}
