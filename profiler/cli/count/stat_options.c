#include "profiler/cli/count/stat_options.h"

#include "internal/clock.h"

#define DEFAULT_EVENTS \
    "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"

// clang-format off
const char stat_help[] =
    "usage: pmcprof stat [OPTION]... [--] COMMAND [ARG]...\n"
    "       pmcprof stat [OPTION]... -p PID[,PID] | -t TID[,TID] | -a\n"
    "\n"
    "Counts events and prints the totals to standard error. Every count that is 0,\n"
    "estimated or missing comes with its reason. The exit status is the command's,\n"
    "or 125 when nothing could be counted.\n"
    "\n"
    "Options:\n"
    "  -e, --event EVENTS      what to count; may repeat (see 'pmcprof list')\n"
    "  -d, --detailed          add the data caches; twice, the TLBs and instruction cache\n"
    "  -A, --per-cpu           a count for each CPU\n"
    "      --per-thread        a count for each thread\n"
    "  -I, --interval MS       print the counts of every MS milliseconds\n"
    "  -r, --repeat RUNS       run the command RUNS times; give mean and spread\n"
    "  -j, --json              print JSON; with -I, one object a line\n"
    "  -x, --field-separator S print the fields of 'perf stat -x', with S between them\n"
    "  -D MS                   as --delay, in milliseconds\n"
    "  -o, --output FILE       print to FILE; - is standard output\n"
    TARGET_HELP
    "\n"
    "Examples:\n"
    "  pmcprof stat -- make\n"
    "  pmcprof stat -r 10 -e '{cycles,instructions}' -- ./program\n"
    "  pmcprof stat --per-thread -p 1234 --duration 5\n"
    "  pmcprof stat -a --per-cpu -I 1000 -e cache-references,cache-misses\n";
// clang-format on

enum {
    OPTION_PER_THREAD = 0x100,
};

static const struct option long_options[] = {
    {"event", required_argument, NULL, 'e'},
    {"per-cpu", no_argument, NULL, 'A'},
    {"per-thread", no_argument, NULL, OPTION_PER_THREAD},
    {"interval", required_argument, NULL, 'I'},
    {"repeat", required_argument, NULL, 'r'},
    {"json", no_argument, NULL, 'j'},
    {"detailed", no_argument, NULL, 'd'},
    {"field-separator", required_argument, NULL, 'x'},
    {"no-aggr", no_argument, NULL, 'A'},
    {"output", required_argument, NULL, 'o'},
    TARGET_LONG_OPTIONS,
    {0},
};

static bool add_events(struct stat_options *options, const char *text)
{
    struct error error;

    if (!event_list_parse(&options->events, text, &error))
        return true;
    cli_error("%s", error.message);
    return false;
}

static bool take_option(int option, struct stat_options *options)
{
    switch (option) {
    case 'e':
        return add_events(options, optarg);
    case 'A':
        options->split.per_cpu = true;
        return true;
    case OPTION_PER_THREAD:
        options->split.per_thread = true;
        return true;
    case 'I':
        return cli_parse_milliseconds("-I", optarg, 1, &options->interval);
    case 'r':
        return cli_parse_number("-r", optarg, 1, 1000000, &options->runs);
    case 'j':
        options->json = true;
        return true;
    case 'x':
        options->separator = strcmp(optarg, "\\t") == 0 ? "\t" : optarg;
        return true;
    case 'd':
        options->detail++;
        return true;
    case 'D':
        return cli_parse_milliseconds("-D", optarg, 0, &options->target.delay);
    case 'o':
        options->output = optarg;
        return true;
    default:
        return cli_target_option(option, optarg, &options->target);
    }
}

static const char *find_conflict(const struct stat_options *options)
{
    const struct target_spec *target = &options->target;
    bool per_thread = options->split.per_thread;

    if (options->separator && (options->json || !*options->separator))
        return "-x takes a separator such as ',', and excludes --json";
    if (options->runs > 1 && !target->command)
        return "-r repeats a command, and there is none; give one, or use -I";
    if (options->runs > 1 && options->interval)
        return "-r gives the mean of whole runs, and -I the parts of one; choose one of them";
    if (options->runs > 1 && per_thread)
        return "threads differ from run to run, so -r excludes --per-thread; choose one of them";
    if (per_thread && target->system_wide)
        return "-a counts by CPU and cannot tell threads apart; use --per-thread with -p or a "
               "command, or 'pmcprof record -a' and 'report --by thread'";
    if (per_thread && target->cgroup)
        return "-G counts by CPU and cannot tell threads apart; use --per-thread with --name or -p";
    if (per_thread && options->interval && !target_spec_attaches(target))
        return "a launched command's threads give their counts only as they exit; leave out -I, "
               "or start the program first and use -p";
    return NULL;
}

static bool add_details(struct stat_options *options)
{
    return (options->detail < 1 ||
            add_events(options,
                       "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses")) &&
           (options->detail < 2 ||
            add_events(options, "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,"
                                "iTLB-loads,iTLB-load-misses")) &&
           (options->detail < 3 ||
            add_events(options, "L1-dcache-prefetches,L1-dcache-prefetch-misses"));
}

bool stat_options_parse(const struct command *command, int argc, char **argv,
                        struct stat_options *options)
{
    int option = 0;

    options->runs = 1;
    while (cli_next_target_option(command, argc, argv, "+e:I:r:o:dx:jAD:" TARGET_LETTERS,
                                  long_options, &option))
        if (!take_option(option, options))
            return false;
    if (!cli_target_finish(command, argc, argv, &options->target))
        return false;

    const char *conflict = find_conflict(options);
    if (conflict) {
        cli_error("%s", conflict);
        return false;
    }
    return (options->events.events.count ||
            add_events(options, options->target.system_wide || options->target.cgroup
                                    ? "cpu-clock," DEFAULT_EVENTS
                                    : "task-clock," DEFAULT_EVENTS)) &&
           add_details(options);
}
