#include "profiler/cli/record/flight_recorder.h"

#include "profiler/continuous/series.h"
#include "profiler/continuous/window.h"
#include "profiler/format/output_file.h"

struct flight_recorder {
    struct destination base;
    struct window *window;
    struct file_series *series;
    struct series_file snapshot; /* while the child writes it */
};

static struct flight_recorder *flight_of(struct destination *self)
{
    return (struct flight_recorder *)self;
}

static int begin(struct destination *self, struct error *error)
{
    int fd = window_begin_part(flight_of(self)->window, error);

    return fd < 0 ? fd : draft_write_to(self->draft, fd, "to memory", NULL, error);
}

static bool wants_cut(struct destination *self, uint64_t now)
{
    return window_part_is_full(flight_of(self)->window, now - self->cut_time,
                               recording_writer_size(self->draft->writer));
}

static void set_aside(struct destination *self)
{
    struct flight_recorder *flight = flight_of(self);
    struct error error;

    window_end_part(flight->window, self->previous->catalog->duration, self->cut_time);
    if (self->is_snapshot && series_create(flight->series, &flight->snapshot, &error) < 0)
        cli_warning("%s", error.message);
}

/* The caller frees `*dump` in any case. */
static int write_window(const struct window *window, const struct draft *last_part, int fd,
                        const char *name, struct draft **dump, struct error *error)
{
    *dump = draft_new(window_new_catalog(window, last_part->catalog));

    int result = *dump ? draft_write_to(*dump, fd, name, NULL, error) : error_no_memory(error);
    if (result == 0)
        result = window_read(window, (*dump)->catalog, &(*dump)->summary.sink, error);
    return result ? result : recording_writer_finish((*dump)->writer, error);
}

static int follow_up(struct destination *self, struct error *error)
{
    const struct series_file *file = &flight_of(self)->snapshot;
    struct draft *dump;

    if (!file->path)
        return 0;

    int result =
        write_window(flight_of(self)->window, self->previous, file->fd, file->path, &dump, error);
    if (result == 0)
        record_summary_print_line(&dump->summary, dump->name, recording_writer_size(dump->writer));
    draft_free(dump);
    return result;
}

static void retire(struct destination *self, bool succeeded)
{
    struct flight_recorder *flight = flight_of(self);
    struct error error;

    if (flight->snapshot.path &&
        series_publish(flight->series, &flight->snapshot, succeeded, &error) < 0)
        cli_warning("%s", error.message);
}

static int end(struct destination *self, struct error *error)
{
    struct window *window = flight_of(self)->window;
    const char *path = self->options->output;
    struct output_file file;
    struct draft *dump = NULL;
    struct error later;
    int result = recording_writer_finish(self->draft->writer, error);

    window_end_part(window, self->draft->catalog->duration, self->cut_time);
    if (result == 0)
        result = output_file_create(path, &file, error);
    if (result != 0)
        return result;
    result = write_window(window, self->draft, file.fd, path, &dump, error);
    if (result == 0)
        result = output_file_publish(&file, error);

    int closed = output_file_close(&file, result ? &later : error);
    if (result == 0)
        result = closed ? closed : destination_present(self, dump, path, error);
    draft_free(dump);
    return result;
}

static void free_flight_recorder(struct destination *self)
{
    window_free(flight_of(self)->window);
    series_free(flight_of(self)->series);
    free(self);
}

/* To learn only at the end that the file cannot be written would lose the recording. */
static int check_writable(const char *path, struct error *error)
{
    struct output_file file;
    int result = output_file_create(path, &file, error);

    return result ? result : output_file_close(&file, error);
}

int flight_recorder_open(const struct record_options *options, struct destination **destination,
                         struct error *error)
{
    static const struct destination_ops ops = {
        .begin = begin,
        .end = end,
        .free = free_flight_recorder,
        .wants_cut = wants_cut,
        .set_aside = set_aside,
        .follow_up = follow_up,
        .retire = retire,
    };
    struct flight_recorder *flight = malloc(sizeof(*flight));

    if (!flight)
        return error_no_memory(error);
    *flight = (struct flight_recorder){.base = {.ops = &ops, .options = options},
                                       .window = window_new(options->continuous.last)};

    int result = flight->window ? series_open(options->output, options->continuous.limits,
                                              &flight->series, error)
                                : error_no_memory(error);
    if (result == 0)
        result = check_writable(options->output, error);
    if (result < 0)
        free_flight_recorder(&flight->base);
    else
        *destination = &flight->base;
    return result;
}
