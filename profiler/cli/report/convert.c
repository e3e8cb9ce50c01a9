#include "profiler/cli/report/convert.h"

#include "profiler/cli/report/spool.h"
#include "profiler/format/output_file.h"
#include "profiler/format/recording.h"
#include "profiler/output/summary.h"

/*
 * Which samples a view keeps is known only once all are read, since names are not final before.
 * Until then they wait in a spool, while a profile gathers what the filters need.
 */
struct filtering {
    struct sink sink;
    struct spool spool;
    struct profile *profile;
    struct view *view;
    struct stack_verdicts verdicts;
    struct sink *destination;
};

static int hold_sample(struct sink *self, const struct sample *sample, struct error *error)
{
    struct filtering *filtering = (struct filtering *)self;
    struct profile *profile = filtering->profile;
    const struct sample_filter *filter = profile->options.filter;
    struct sample kept = *sample;
    int result = profile->sink.add_sample(&profile->sink, sample, error);

    if (result || (filter && !(profile->thread_passes.items[kept.thread] &&
                               sample_filter_apply(filter, profile->catalog, &kept))))
        return result;
    return filtering->spool.sink.add_sample(&filtering->spool.sink, &kept, error);
}

static int pass_samples(void *context, struct sample *samples, size_t count, struct error *error)
{
    struct filtering *filtering = context;
    int result = 0;

    for (struct sample *sample = samples; !result && sample < samples + count; sample++)
        if (view_shows_source(filtering->view, sample->event) &&
            stack_verdicts_pass(&filtering->verdicts, filtering->view->catalog, sample))
            result = filtering->destination->add_sample(filtering->destination, sample, error);
    return result;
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
    struct filtering filtering = {
        .sink.add_sample = hold_sample,
        .spool = spool_new(),
        .profile = profile_new(catalog, &(struct profile_options){.filter = &request->samples}),
        .destination = sink,
    };
    int result = filtering.profile ? inputs_read(&request->inputs, catalog, &filtering.sink, error)
                                   : error_no_memory(error);

    if (!result) {
        profile_seal(filtering.profile);
        result = view_new(filtering.profile, &request->view, &filtering.view, error);
    }
    if (!result)
        result = mark_filtered(catalog, filtering.view, error);
    if (!result && stack_verdicts_init(&filtering.verdicts, &request->stacks, catalog,
                                       !request->view.no_inline))
        result = error_no_memory(error);
    if (!result)
        result = spool_drain(&filtering.spool, pass_samples, &filtering, error);
    stack_verdicts_free(&filtering.verdicts);
    view_free(filtering.view);
    profile_free(filtering.profile);
    spool_free(&filtering.spool);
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
            time_range_resolve(&request->time_range, &request->inputs, &request->samples, &error);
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
