#include "profiler/cli/common/commands.h"
#include "profiler/cli/common/reporting.h"
#include "profiler/cli/common/target_options.h"
#include "profiler/cli/record/flight_recorder.h"
#include "profiler/cli/record/remote.h"
#include "profiler/cli/record/rotation.h"
#include "profiler/cli/record/single_file.h"

struct recording_run {
    struct record_options options;
    struct destination *destination;
    struct uploader uploader;
    struct remote remote;
    struct target *target;
    struct capture *capture;
};

/* Everything that can fail before the command runs. An earlier recording is still untouched. */
static int prepare(struct recording_run *run, struct error *error)
{
    const struct record_options *options = &run->options;
    const struct continuous_options *continuous = &options->continuous;
    int result = options->push.store.url
                     ? uploader_start(&run->uploader, &options->push, options->output,
                                      continuous->rotates, error)
                     : 0;

    if (result < 0)
        return result;
    result = continuous->last      ? flight_recorder_open(options, &run->destination, error)
             : continuous->rotates ? rotation_open(options, &run->destination, error)
                                   : single_file_open(options, &run->destination, error);
    if (result < 0)
        return result;
    run->destination->uploader = &run->uploader;
    if (continuous->control)
        result = control_open(continuous->control, &run->remote.control, error);
    if (result == 0)
        result = cli_open_target(&options->target, &run->target, error);
    if (result < 0)
        return result;
    remote_catch_signals();
    result = capture_open(&options->capture, run->target, &run->capture, error);
    return result ? result : destination_prepare(run->destination, run->capture, error);
}

static int record_until_end(struct recording_run *run, struct error *error)
{
    const struct target_spec *spec = &run->options.target;
    int result = destination_confirm(run->destination, error);

    if (result == 0 && !spec->command && !spec->duration)
        cli_note("%s; press Ctrl-C to stop", spec->starts_paused ? "paused" : "recording");
    while (result == 0) {
        result = remote_obey(&run->remote, run->capture, run->destination, error);
        if (cli_signal_count())
            capture_stop(run->capture);

        int status = result < 0 ? result : capture_step(run->capture, error);
        if (status == CAPTURE_ENDED)
            return destination_finish(run->destination, error);
        result = status < 0 ? status : destination_step(run->destination, status, error);
    }
    return result;
}

static int record(struct recording_run *run)
{
    struct error error;

    if (!cli_succeeded(prepare(run, &error), &error))
        return EXIT_OWN_FAILURE;

    struct draft *draft = run->destination->draft;
    int result = capture_start(run->capture, draft->catalog, &draft->summary.sink, &error);
    bool has_started = result == 0;
    if (has_started)
        result = record_until_end(run, &error);
    capture_free(run->capture);
    run->capture = NULL;
    if (result == 0)
        result = destination_end(run->destination, &error);
    if (result < 0 && error.message[0])
        cli_error("%s", error.message);
    destination_free(run->destination);
    run->destination = NULL;
    remote_close(&run->remote);
    if (result == 0)
        uploader_wake(&run->uploader);
    if (!has_started) {
        int status = target_finish(run->target, true);

        return status == EXIT_NOT_FOUND || status == EXIT_NOT_EXECUTABLE ? status
                                                                         : EXIT_OWN_FAILURE;
    }

    /* A reaped command's pid may be reused: signals must no longer be passed on to it. */
    cli_catch_signals(target_command_pid(run->target));

    int status = run->remote.was_told_to_stop ? target_finish(run->target, true)
                                              : cli_await_command(run->target, "the recording");
    return result < 0 ? EXIT_OWN_FAILURE : status;
}

static int run_record(int argc, char **argv)
{
    struct recording_run run = {0};
    int status = EXIT_OWN_FAILURE;

    if (record_options_parse(&record_command, argc, argv, &run.options) &&
        (!run.options.report || report_check_output(run.options.report)))
        status = record(&run);

    capture_free(run.capture);
    destination_free(run.destination);
    target_free(run.target);
    remote_close(&run.remote);
    uploader_finish(&run.uploader);
    record_options_free(&run.options);
    return status;
}

const struct command record_command = {
    .name = "record",
    .summary = "sample a program and write a recording",
    .help = record_help,
    .run = run_record,
};
