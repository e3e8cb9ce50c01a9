#include "profiler/annotate/listing.h"
#include "profiler/cli/common/commands.h"
#include "profiler/cli/report/request.h"

static const char help[] =
    "usage: pmcprof annotate [-i FILE] [-e EVENT] [--asm] [OPTION]... FUNCTION\n"
    "\n"
    "Shows a function's source, each line with its share of the function's weight, and then the\n"
    "code that was inlined into it. Lines need a program built with -g. FUNCTION may be an\n"
    "inlined one, and may leave out its scope and parameters, or be any part of one name.\n"
    "\n"
    "Options:\n"
    "  -i, --input FILE      the recording (" DEFAULT_RECORDING "), or - for standard input\n"
    "  -e, --event EVENT     weigh by this event, not the first that has samples\n"
    "  --asm                 show instructions too; needs the binary that was recorded\n"
    "  --source-dir DIR      look for source files in DIR first\n"
    /* clang-format off */
    FILTER_OPTIONS_HELP
    SEARCH_OPTIONS_HELP
    "\n"
    /* clang-format on */
    "Examples:\n"
    "  pmcprof annotate parse_header\n"
    "  pmcprof annotate -e page-faults Table::grow\n"
    "  pmcprof annotate -i board.data --asm --symfs sysroot --source-dir ~/app filter\n";

#define MAX_SUBJECTS 10

enum {
    OPTION_ASM = 0x100,
    OPTION_SOURCE_DIR,
};

struct annotate_request {
    struct request common;
    const char *source_directory;
    const char *function;
    bool with_instructions;
};

static bool take_option(struct annotate_request *request, int option, const char *value)
{
    switch (option) {
    case OPTION_ASM:
        request->with_instructions = true;
        return true;
    case OPTION_SOURCE_DIR:
        request->source_directory = value;
        return cli_is_directory("--source-dir", value);
    default:
        return request_take_option(&request->common, option, value);
    }
}

static bool parse_request(struct annotate_request *request, int argc, char **argv)
{
    static const struct option known[] = {
        {"input", required_argument, NULL, 'i'},
        {"event", required_argument, NULL, 'e'},
        {"asm", no_argument, NULL, OPTION_ASM},
        {"source-dir", required_argument, NULL, OPTION_SOURCE_DIR},
        FILTER_LONG_OPTIONS,
        SEARCH_LONG_OPTIONS,
        {0},
    };
    struct input_files *files = &request->common.inputs.files;
    struct error error;
    int option;

    while ((option = cli_next_option(&annotate_command, argc, argv, "i:e:", known)) != OPTION_END)
        if (!take_option(request, option, optarg))
            return false;
    if (optind == argc) {
        cli_error("annotate needs a function's name; 'pmcprof report' lists the hot ones");
        return false;
    }
    if (optind + 1 < argc) {
        cli_error("annotate takes one function, not '%s' as well; quote a name that has spaces",
                  argv[optind + 1]);
        return false;
    }
    request->function = argv[optind];
    if (!inputs_take_operands(&request->common.inputs, 0, NULL) ||
        !cli_succeeded(input_files_place(files, false, &error), &error))
        return false;
    if (files->list.count == 1 || files->on_one_axis)
        return true;
    cli_error("annotate reads one recording or the files of one run, since lines differ between "
              "builds; give one -i");
    return false;
}

/* Among several functions of one name, one that cannot be shown is only a warning. */
static int write_listings(const struct annotate_request *request, const subject_list *subjects,
                          struct listing *listing, struct error *error)
{
    size_t written = 0;
    int result = 0;

    for (size_t i = 0; i < subjects->count && i < MAX_SUBJECTS; i++) {
        listing->subject = &subjects->items[i];
        listing->follows_another = written > 0;
        result = request->with_instructions ? write_code_listing(listing, error)
                                            : write_source_listing(listing, error);
        written += result == 0;
        if (result && (result != -ENOENT || (!written && i + 1 == subjects->count)))
            return result;
        if (result && notices_add_text(listing->notices, "%s", error->message))
            return error_no_memory(error);
    }
    if (subjects->count > MAX_SUBJECTS &&
        notices_add_text(
            listing->notices,
            "%zu functions are called '%s', and only the heaviest %d are shown; give a "
            "full name as 'pmcprof report --format json' has it",
            subjects->count, request->function, MAX_SUBJECTS))
        return error_no_memory(error);
    return written ? 0 : result;
}

static bool annotate(const struct annotate_request *request, struct view *view)
{
    struct module_search search = inputs_search(&request->common.inputs);
    struct sources sources = sources_in(request->source_directory, &view->notices);
    struct listing listing = {
        .out = stdout,
        .color = cli_wants_color(stdout),
        .event = &view->events.items[0],
        .sources = &sources,
        .modules = module_set_new(&search),
        .notices = &view->notices,
    };
    subject_list subjects = {0};
    struct error error;
    size_t shown = 0;
    int result = listing.modules ? subjects_find(view, request->function, &subjects, &error)
                                 : error_no_memory(&error);

    if (!result)
        result = write_listings(request, &subjects, &listing, &error);

    bool is_written = result_close(stdout, NULL, 0);
    cli_show_notices(&view->notices, &shown);
    if (!request->common.view.events)
        name_other_events(view);
    subjects_free(&subjects);
    sources_free(&sources);
    module_set_free(listing.modules);
    return cli_succeeded(result, &error) && is_written;
}

static int run(int argc, char **argv)
{
    struct annotate_request request = {.common.view.one_event = true};
    struct loaded loaded = {0};
    int status = EXIT_USAGE;

    if (parse_request(&request, argc, argv)) {
        bool succeeded = request_load(&request.common, (struct profile_options){0}, &loaded) &&
                         annotate(&request, loaded.view);

        status = succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    loaded_free(&loaded);
    request_free(&request.common);
    return status;
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "show a function's source or instructions, with each line's share",
    .help = help,
    .run = run,
};
