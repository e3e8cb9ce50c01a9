#include <unistd.h>

#include "profiler/cli/common/commands.h"
#include "profiler/cli/common/reporting.h"
#include "profiler/cli/common/target_options.h"
#include "profiler/cli/record/record_options.h"
#include "profiler/cli/record/record_summary.h"
#include "profiler/format/output_file.h"
#include "profiler/format/recording.h"

struct recording_run {
    struct record_options options;
    struct output_file file;
    bool is_stream; /* a pipe or device: it cannot be read back */
    const char *name;
    struct catalog *catalog;
    struct target *target;
    struct capture *capture;
    struct recording_writer *writer;
    struct record_summary summary;
    size_t notices_shown;
};

static int open_output(struct recording_run *run, struct error *error)
{
    const char *path = run->options.output;
    bool to_stdout = strcmp(path, "-") == 0;
    int result = output_file_create(path, &run->file, error);

    if (result < 0)
        return result;
    run->is_stream = !run->file.temporary_path;
    run->name = to_stdout ? "standard output" : path;
    if (run->options.report && (run->is_stream || strcmp(run->options.report, path) == 0))
        return error_set(error, EINVAL,
                         "--report reads the recording back, so -o must name a file of its own");
    /* The command's output must not run into the recording. */
    if (to_stdout || strcmp(path, "/dev/stdout") == 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    return 0;
}

/* Everything that can fail before the command runs. An earlier recording is still untouched. */
static int prepare(struct recording_run *run, struct error *error)
{
    int result = open_output(run, error);

    if (result == 0)
        result = cli_open_target(&run->options.target, &run->target, error);
    if (result == 0)
        result = capture_open(&run->options.capture, run->target, &run->capture, error);
    if (result < 0)
        return result;
    run->catalog = capture_new_catalog(run->capture);
    if (!run->catalog)
        return error_no_memory(error);

    const struct target_spec *spec = &run->options.target;
    uint64_t deadline = spec->duration ? monotonic_ns() + spec->delay + spec->duration : UINT64_MAX;
    result = recording_writer_new(run->file.fd, run->name, run->catalog, cli_patience(deadline),
                                  &run->writer, error);
    if (result == 0 &&
        record_summary_init(&run->summary, run->catalog, recording_writer_sink(run->writer)))
        return error_no_memory(error);
    return result;
}

static int record_until_end(struct recording_run *run, struct error *error)
{
    const struct target_spec *spec = &run->options.target;
    int result = output_file_publish(&run->file, error);

    if (result < 0)
        return result;
    if (!spec->command && !spec->duration)
        cli_note("recording; press Ctrl-C to stop");
    while ((result = capture_step(run->capture, error)) > 0) {
        cli_show_notices(&run->catalog->notices, &run->notices_shown);
        if (cli_signal_count())
            capture_stop(run->capture);
    }
    if (result < 0)
        return result;

    result = capture_finish(run->capture, !run->options.skip_lines, cli_progress_begin(), error);
    cli_progress_end();
    if (result == 0)
        result = recording_writer_finish(run->writer, error);
    return result ? result : output_file_close(&run->file, error);
}

static bool present(struct recording_run *run)
{
    const struct record_options *options = &run->options;

    cli_show_notices(&run->catalog->notices, &run->notices_shown);
    record_summary_print(&run->summary, run->name, recording_writer_size(run->writer));
    if (options->report && report_to_file(options->output, options->report) != EXIT_SUCCESS)
        return false;
    if (!run->is_stream)
        record_summary_suggest(&run->summary, options->output);
    return true;
}

static int record(struct recording_run *run)
{
    struct error error;

    if (prepare(run, &error) < 0) {
        cli_error("%s", error.message);
        return EXIT_OWN_FAILURE;
    }
    cli_show_notices(&run->catalog->notices, &run->notices_shown);

    bool started = capture_start(run->capture, run->catalog, &run->summary.sink, &error) == 0;
    bool succeeded = started && record_until_end(run, &error) == 0;
    if (!succeeded)
        cli_error("%s", error.message);
    capture_free(run->capture);
    run->capture = NULL;
    if (!started) {
        int status = target_finish(run->target, true);

        return status == EXIT_NOT_FOUND || status == EXIT_NOT_EXECUTABLE ? status
                                                                         : EXIT_OWN_FAILURE;
    }

    /* A reaped command's pid may be reused: signals must no longer be passed on to it. */
    cli_catch_signals(target_command_pid(run->target));
    output_file_close(&run->file, &error);
    succeeded = succeeded && present(run);

    int status = cli_await_command(run->target, "the recording");
    return succeeded ? status : EXIT_OWN_FAILURE;
}

static int run_record(int argc, char **argv)
{
    struct recording_run run = {.file = {.fd = -1}};
    struct error ignored;
    int status = EXIT_OWN_FAILURE;

    if (record_options_parse(&record_command, argc, argv, &run.options) &&
        (!run.options.report || report_check_output(run.options.report)))
        status = record(&run);

    capture_free(run.capture);
    record_summary_free(&run.summary);
    recording_writer_free(run.writer);
    catalog_free(run.catalog);
    target_free(run.target);
    output_file_close(&run.file, &ignored);
    record_options_free(&run.options);
    return status;
}

const struct command record_command = {
    .name = "record",
    .summary = "sample a program and write a recording",
    .help = record_help,
    .run = run_record,
};
