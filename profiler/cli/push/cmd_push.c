#include <signal.h>

#include "profiler/cli/common/commands.h"
#include "profiler/cli/push/push_file.h"
#include "profiler/cli/push/push_options.h"

static const char help[] =
    "usage: pmcprof push [OPTION]... URL FILE...\n\n"
    "Uploads finished recordings to a Pyroscope store: one profile for each event of each\n"
    "file. It tries a busy store a few times. The exit status is 1 unless all were taken.\n\n"
    "Options:\n" PUSH_HELP "\n"
    "Examples:\n"
    "  pmcprof push http://localhost:4040 pmcprof.data\n"
    "  pmcprof push --label service_name=shop --credentials token https://store app.*\n";

static int push(const struct push_options *options, char **paths, int count)
{
    struct push_run run = {.labels = &options->labels, .failure_prefix = "error: "};
    struct error error;
    int done = 0;

    signal(SIGPIPE, SIG_IGN);
    if (!cli_succeeded(store_open(&options->store, &run.store, &error), &error))
        return EXIT_FAILURE;
    while (done < count && push_file(&run, paths[done]))
        done++;
    if (done + 1 < count)
        cli_note("the files from %s on were not tried", paths[done + 1]);
    push_summarise(&run);
    store_free(run.store);
    return run.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_push(int argc, char **argv)
{
    static const struct option long_options[] = {PUSH_LONG_OPTIONS, {0}};
    struct push_options options = {0};
    int option, status = EXIT_USAGE;

    do
        option = cli_next_option(&push_command, argc, argv, "", long_options);
    while (option != OPTION_END && push_options_take(option, optarg, &options));

    if (option == OPTION_END && argc - optind < 2) {
        cli_error("give the store's URL and a recording, as in 'pmcprof push "
                  "http://localhost:4040 " DEFAULT_RECORDING "'");
    } else if (option == OPTION_END) {
        options.store.url = argv[optind];
        status = push(&options, argv + optind + 1, argc - optind - 1);
    }
    push_options_free(&options);
    return status;
}

const struct command push_command = {
    .name = "push",
    .summary = "upload recordings to a Pyroscope store",
    .help = help,
    .run = run_push,
};
