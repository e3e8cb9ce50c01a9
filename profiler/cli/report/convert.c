#include "profiler/cli/report/convert.h"

#include "profiler/format/output_file.h"
#include "profiler/format/recording.h"
#include "profiler/output/summary.h"

/*
 * Which samples a view keeps is known only once all are read, since names are not final before.
 * Until then they wait in a temporary file, while a profile gathers what the filters need.
 */
struct spool {
    struct sink sink;
    FILE *file;
    struct profile *profile;
};

static int spool_failure(struct error *error)
{
    int cause = errno;

    return error_set(error, cause, "cannot keep the samples in a temporary file: %s; check /tmp",
                     strerror(cause));
}

static int spool_sample(struct sink *self, const struct sample *sample, struct error *error)
{
    struct spool *spool = (struct spool *)self;
    const struct sample_filter *filter = spool->profile->options.filter;
    const struct catalog *catalog = spool->profile->catalog;
    struct sample kept = *sample;

    if ((!filter ||
         (sample_filter_passes_thread(filter, catalog, &catalog->threads.items[sample->thread]) &&
          sample_filter_apply(filter, catalog, &kept))) &&
        fwrite(&kept, sizeof(kept), 1, spool->file) != 1)
        return spool_failure(error);
    return spool->profile->sink.add_sample(&spool->profile->sink, sample, error);
}

static int replay(FILE *file, const struct view *view, struct sink *sink, struct error *error)
{
    struct stack_verdicts verdicts;
    struct sample sample;
    int result = 0;

    if (fseek(file, 0, SEEK_SET))
        return spool_failure(error);
    if (stack_verdicts_init(&verdicts, view->options.stack_filter, view->catalog,
                            !view->options.no_inline))
        return error_no_memory(error);
    while (!result && fread(&sample, sizeof(sample), 1, file) == 1)
        if (view_shows_source(view, sample.event) &&
            stack_verdicts_pass(&verdicts, view->catalog, &sample))
            result = sink->add_sample(sink, &sample, error);
    stack_verdicts_free(&verdicts);
    return !result && ferror(file) ? spool_failure(error) : result;
}

/* Coverage compares all samples with the counter's total, so a filtered recording has none. */
static int mark_filtered(struct catalog *catalog, const struct view *view, struct error *error)
{
    struct buffer filters = {0};

    vec_for_each(event, &catalog->events)
        event->totals.has_counted = false;
    describe_filters(&filters, view);
    if (view->options.events)
        buffer_printf(&filters, "%s-e %s", filters.size ? " " : "", view->options.events);

    bool failed = filters.failed || catalog_add_fact(catalog, "filtered", buffer_text(&filters)) ||
                  notices_add_text(&catalog->notices,
                                   "this recording holds only some of the samples taken: it was "
                                   "filtered by %s",
                                   buffer_text(&filters));
    buffer_free(&filters);
    return failed ? error_no_memory(error) : 0;
}

static int copy_filtered(const struct request *request, struct catalog *catalog, struct sink *sink,
                         struct error *error)
{
    struct spool spool = {.sink.add_sample = spool_sample, .file = tmpfile()};
    struct view *view = NULL;

    if (!spool.file)
        return spool_failure(error);
    spool.profile = profile_new(catalog, &(struct profile_options){.filter = &request->samples});

    int result = spool.profile ? inputs_read(&request->inputs, catalog, &spool.sink, error)
                               : error_no_memory(error);
    if (!result)
        result = view_new(spool.profile, &request->view, &view, error);
    if (!result)
        result = mark_filtered(catalog, view, error);
    if (!result)
        result = replay(spool.file, view, sink, error);
    view_free(view);
    profile_free(spool.profile);
    fclose(spool.file);
    return result;
}

static int write_recording(const struct request *request, struct output_file *file,
                           struct error *error)
{
    bool is_filtered = sample_filter_is_set(&request->samples) || request->view.events ||
                       stack_filter_is_set(&request->stacks);
    struct catalog *catalog = catalog_new();
    struct recording_writer *writer = NULL;
    size_t shown = 0;

    if (!catalog)
        return error_no_memory(error);

    int result = recording_writer_new(file->fd, file->path, catalog, cli_patience(UINT64_MAX),
                                      &writer, error);
    if (!result && is_filtered)
        result = copy_filtered(request, catalog, recording_writer_sink(writer), error);
    else if (!result)
        result = inputs_read(&request->inputs, catalog, recording_writer_sink(writer), error);
    if (!result)
        result = recording_writer_finish(writer, error);
    if (!result)
        cli_show_notices(&catalog->notices, &shown);
    recording_writer_free(writer);
    catalog_free(catalog);
    return result;
}

bool convert_recordings(struct request *request)
{
    struct output_file file;
    struct error error, later_error;
    int result = output_file_create(request->out ? request->out : "-", &file, &error);

    request->view.stack_filter = &request->stacks;
    request->inputs.skip_lines = request->view.no_inline;
    if (!result) {
        unsigned signals_before = cli_signal_count();

        /* So that an interruption removes the unfinished file. */
        cli_catch_signals(0);
        result =
            time_range_resolve(&request->time_marks, &request->inputs, &request->samples, &error);
        if (!result)
            result = write_recording(request, &file, &error);
        if (cli_signal_count() != signals_before)
            result = error_set(&error, EINTR, "interrupted; %s was not written", file.path);
        if (!result)
            result = output_file_publish(&file, &error);
        if (result)
            output_file_close(&file, &later_error);
        else
            result = output_file_close(&file, &error);
    }
    return cli_succeeded(result, &error);
}
