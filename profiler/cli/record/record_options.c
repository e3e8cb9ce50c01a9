#include "profiler/cli/record/record_options.h"

#include <strings.h>
#include <unistd.h>

#include "os/kernel.h"
#include "profiler/cli/common/target_options.h"
#include "profiler/cli/record/jit_option.h"

const char record_help[] =
    "usage: pmcprof record [OPTION]... [--] COMMAND [ARG]...\n"
    "       pmcprof record [OPTION]... -p PID[,PID] | --name NAME | -G CGROUP | -a ...\n"
    "\n"
    "Samples a program, with its threads and children, and writes a recording that holds whole\n"
    "stacks, names and lines. The program needs neither frame pointers nor debug information.\n"
    "Ctrl-C ends the recording. The exit status is the command's, or 125 if pmcprof failed.\n"
    "\n"
    "Options:\n"
    "  -e, --event EVENTS      what to sample; may repeat (default: cycles, else cpu-clock)\n"
    "                          NAME/freq=99/ or NAME/period=N/ gives one its own rate;\n"
    "                          '{A,B}:S' samples A, and reads B at each sample\n"
    "  -F, --freq HZ           samples a second, or max (default: 999; tracepoints: all)\n"
    "  -c, --count PERIOD      instead, one sample every PERIOD events\n" SAMPLER_HELP
    "      --call-graph MODE   dwarf[,BYTES] (the default), fp or none\n"
    "      --no-python         leave out the frames of Python functions\n"
    "  -g, -z                  accepted: stacks and compression are the default\n"
    "  -D MS                   as --delay, in milliseconds; -1 is --paused\n"
    "  -q, --quiet             print only errors; the report has the warnings\n"
    "      --off-cpu           also record where threads wait, and for how long\n"
    "      --wakeups           with --off-cpu: also who ended each wait, as the event blocking\n"
    "  -m, --mmap-pages PAGES  pages in each CPU's ring, or a size such as 8M\n"
    "  -o, --output FILE       the recording (default: " DEFAULT_RECORDING "); - for a pipe\n"
    "      --report OUT        also write this report, such as flame.svg or profile.html\n"
    "      --no-inline         leave out lines and inlined calls, which can be added later\n"
    "      --jit               ask Node.js, the JVM and .NET to describe their code\n"
    "      --debug-dir DIR     also look here for debug files; may repeat\n"
    "      --debuginfod        fetch missing debug files from $DEBUGINFOD_URLS\n" CONTINUOUS_HELP
    "      --push URL          upload each finished file to a Pyroscope store\n" PUSH_HELP
        TARGET_HELP "\n"
    "Examples:\n"
    "  pmcprof record --report flame.svg -- ./server --port 8080\n"
    "  pmcprof record -e cpu-clock,page-faults -- make\n"
    "  pmcprof record -p 4242 --duration 10 --off-cpu\n"
    "  pmcprof record --name postgres --subprocesses --duration 30\n"
    "  pmcprof record -a -F 19 --switch-output 1m --switch-max-size 1G -o profiles/host\n";

enum {
    OPTION_OFF_CPU = OPTION_CALL_GRAPH + 1,
    OPTION_WAKEUPS,
    OPTION_REPORT,
    OPTION_NO_INLINE,
    OPTION_JIT,
    OPTION_DEBUG_DIR,
    OPTION_DEBUGINFOD,
};

static bool parse_call_graph(const char *text, struct sampler_options *sampling)
{
    static const char *const modes[] = {
        [CALL_GRAPH_DWARF] = "dwarf", [CALL_GRAPH_FP] = "fp", [CALL_GRAPH_NONE] = "none"};
    static const char sized[] = "dwarf,";
    uint64_t bytes = 0;
    int mode = CALL_GRAPH_DWARF;

    if (strncasecmp(text, sized, strlen(sized)) == 0
            ? !cli_parse_number("--call-graph dwarf,BYTES", text + strlen(sized), 8,
                                STACK_COPY_MAX + 8, &bytes)
            : !cli_parse_choice("--call-graph", text, modes, ARRAY_COUNT(modes), &mode))
        return false;
    sampling->call_graph = (enum call_graph)mode;
    sampling->stack_bytes = bytes > STACK_COPY_MAX ? STACK_COPY_MAX : (uint32_t)(bytes + 7) & ~7U;
    return true;
}

static bool parse_frequency(const char *text, uint64_t *frequency)
{
    if (strcasecmp(text, "max") != 0)
        return cli_parse_number("-F", text, 1, INT32_MAX, frequency);
    *frequency = kernel_max_sample_rate();
    return true;
}

static bool parse_sampler(const char *text, struct sampler_options *sampling)
{
    static const char *const names[] = {
        [SAMPLER_AUTO] = "auto", [SAMPLER_PERF] = "perf", [SAMPLER_TIMER] = "timer"};
    int choice = SAMPLER_AUTO;
    bool is_known = cli_parse_choice("--sampler", text, names, ARRAY_COUNT(names), &choice);

    sampling->sampler = (enum sampler_choice)choice;
    return is_known;
}

static bool parse_ring_size(const char *text, uint32_t *pages)
{
    const uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    const uint64_t largest = (uint64_t)1 << 30;
    char *unit;
    uint64_t number = strtoull(text, &unit, 10);
    const char *units = "KkMmGg";
    const char *known = unit[0] && !unit[1] ? strchr(units, unit[0]) : NULL;
    uint64_t scale = known ? (uint64_t)1024 << (10 * ((known - units) / 2)) : page_size;

    if ((unit[0] && !known) || number == 0 || number > largest / scale) {
        cli_error("-m takes a number of pages, or a size such as 512K or 8M, up to 1G, not '%s'",
                  text);
        return false;
    }
    for (*pages = 1; *pages * page_size < number * scale;)
        *pages *= 2;
    if (*pages * page_size != number * scale)
        cli_warning("a ring's size is a power of two, so -m %s becomes %u pages", text, *pages);
    return true;
}

bool record_options_take(int option, const char *value, struct record_options *options)
{
    struct sampler_options *sampling = &options->capture.sampling;

    switch (option) {
    case 'e':
        return cli_have_memory(vec_push(&options->event_lists, value));
    case 'F':
        return parse_frequency(value, &sampling->frequency);
    case 'c':
        return cli_parse_number("-c", value, 1, INT64_MAX, &sampling->period);
    case 'g':
    case 'z':
        return true;
    case 'q':
        cli_be_quiet();
        return true;
    case 'D':
        options->continuous.starts_paused |= strcmp(value, "-1") == 0;
        return strcmp(value, "-1") == 0 ||
               cli_parse_milliseconds("-D", value, 0, &options->target.delay);
    case 'm':
        return parse_ring_size(value, &sampling->ring_pages);
    case 'o':
        options->output = value;
        return true;
    case OPTION_SAMPLER:
        return parse_sampler(value, sampling);
    case OPTION_NO_PYTHON:
        sampling->no_python = true;
        return true;
    case OPTION_CALL_GRAPH:
        return parse_call_graph(value, sampling);
    case OPTION_OFF_CPU:
        sampling->off_cpu = true;
        return true;
    case OPTION_WAKEUPS:
        sampling->off_cpu = sampling->wakeups = true;
        return true;
    case OPTION_REPORT:
        options->report = value;
        return true;
    case OPTION_NO_INLINE:
        options->skip_lines = true;
        return true;
    case OPTION_JIT:
        options->capture.search.asks_runtimes = true;
        return true;
    case OPTION_DEBUG_DIR:
        return cli_have_memory(vec_push(&options->debug_dirs, value));
    case OPTION_DEBUGINFOD:
        options->capture.search.use_debuginfod = true;
        return true;
    default:
        if (is_push_option(option))
            return push_options_take(option, value, &options->push);
        if (is_continuous_option(option))
            return continuous_options_take(option, value, &options->continuous);
        return cli_target_option(option, value, &options->target);
    }
}

static bool prepare_for_runtimes(int argc, char **argv, struct record_options *options)
{
    struct module_search *search = &options->capture.search;
    const struct target_spec *target = &options->target;

    search->targets_were_launched =
        target->command && !target_spec_attaches(target) && !target->system_wide;
    if (search->asks_runtimes)
        return cli_have_memory(target->command && !jit_option_set_environment());
    search->command_with_jit = options->command_with_jit = jit_option_suggest(argc, argv);
    return cli_have_memory(!options->command_with_jit);
}

static bool check_push(const struct record_options *options)
{
    const struct store_options *store = &options->push.store;

    if (!store->url &&
        (options->push.labels.list.count || store->credentials_path || store->tenant))
        cli_error("--label, --credentials and --tenant are for uploads; add --push URL");
    else if (store->url && options->continuous.last)
        cli_error("the files of --last overlap, so the store would count samples twice; use "
                  "--switch-output with --push, or 'pmcprof push' on one file");
    else if (store->url && strcmp(options->output, "-") == 0)
        cli_error("--push uploads from a file; give -o a file's name");
    else
        return true;
    return false;
}

bool record_options_parse(const struct command *command, int argc, char **argv,
                          struct record_options *options)
{
    static const struct option known[] = {
        {"event", required_argument, NULL, 'e'},
        {"freq", required_argument, NULL, 'F'},
        {"count", required_argument, NULL, 'c'},
        {"mmap-pages", required_argument, NULL, 'm'},
        {"output", required_argument, NULL, 'o'},
        {"quiet", no_argument, NULL, 'q'},
        {"compression-level", optional_argument, NULL, 'z'},
        {"sampler", required_argument, NULL, OPTION_SAMPLER},
        {"no-python", no_argument, NULL, OPTION_NO_PYTHON},
        {"call-graph", required_argument, NULL, OPTION_CALL_GRAPH},
        {"off-cpu", no_argument, NULL, OPTION_OFF_CPU},
        {"wakeups", no_argument, NULL, OPTION_WAKEUPS},
        {"report", required_argument, NULL, OPTION_REPORT},
        {"no-inline", no_argument, NULL, OPTION_NO_INLINE},
        {"jit", no_argument, NULL, OPTION_JIT},
        {"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR},
        {"debuginfod", no_argument, NULL, OPTION_DEBUGINFOD},
        CONTINUOUS_LONG_OPTIONS,
        {"push", required_argument, NULL, OPTION_PUSH},
        PUSH_LONG_OPTIONS,
        TARGET_LONG_OPTIONS,
        {0},
    };
    int option = 0;

    *options = (struct record_options){.output = DEFAULT_RECORDING};
    while (cli_next_target_option(command, argc, argv, "+e:F:c:gm:o:qz::D:" TARGET_LETTERS, known,
                                  &option))
        if (!record_options_take(option, optarg, options))
            return false;
    options->capture.runs_for_long = options->continuous.rotates || options->continuous.last;
    options->target.starts_paused = options->continuous.starts_paused;
    return continuous_options_check(&options->continuous, options->report) && check_push(options) &&
           record_options_finish(command, argc, argv, options) &&
           prepare_for_runtimes(argc, argv, options);
}

bool record_options_finish(const struct command *command, int argc, char **argv,
                           struct record_options *options)
{
    struct capture_options *capture = &options->capture;

    capture->sampling.event_lists = options->event_lists.items;
    capture->sampling.event_list_count = options->event_lists.count;
    capture->search.debug_dirs = options->debug_dirs.items;
    capture->search.debug_dir_count = options->debug_dirs.count;
    options->target.by_timers = capture->sampling.sampler == SAMPLER_TIMER;
    if (capture->sampling.frequency && capture->sampling.period) {
        cli_error("-F and -c both set how often to sample; give only one");
        return false;
    }
    return cli_target_finish(command, argc, argv, &options->target);
}

void record_options_free(struct record_options *options)
{
    target_spec_free(&options->target);
    push_options_free(&options->push);
    vec_free(&options->event_lists);
    vec_free(&options->debug_dirs);
    free(options->command_with_jit);
}
