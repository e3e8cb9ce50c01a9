#include "profiler/cli/common/commands.h"
#include "profiler/cli/common/reporting.h"
#include "profiler/cli/count/list_core.h"
#include "profiler/doctor/event_listing.h"
#include "profiler/output/escape.h"
#include "profiler/output/terminal.h"

/* Without a pattern, a kind with more events than this is only summed up. */
#define LONG_LIST 80
#define NAMES_FOR_A_REASON 12

static const char list_help[] =
    "usage: pmcprof list [--core NAME] [--json] [PATTERN]\n"
    "\n"
    "Tries the events that have a name on this machine, and shows those that open\n"
    "for you and why the others do not. PATTERN is a part of a name, a shell pattern,\n"
    "or a kind: hardware, cache, software, pmu, model or tracepoint.\n"
    "\n"
    "Options:\n"
    "      --core NAME         show an ARMv7 core's events instead, on any machine:\n"
    "                          cortex-a5, -a7, -a8, -a9, -a15 or -a17\n"
    "      --json              print JSON\n"
    "\n"
    "Examples:\n"
    "  pmcprof list\n"
    "  pmcprof list misses\n"
    "  pmcprof list --core cortex-a9 stall\n"
    "  pmcprof list 'sched:*'\n";

static const char *const headings[KIND_COUNT] = {
    [KIND_HARDWARE] = "Hardware events",      [KIND_CACHE] = "Cache events",
    [KIND_SOFTWARE] = "Software events",      [KIND_PMU] = "Events that a PMU names",
    [KIND_MODEL] = "This CPU model's events", [KIND_TRACEPOINT] = "Tracepoints",
};

struct list_request {
    struct event_listing listed;
    struct output_options options;
    const char *pattern;
    struct buffer text;
    bool has_heading;
};

static void put_heading(struct list_request *listing, const char *heading)
{
    if (listing->has_heading)
        putchar('\n');
    listing->has_heading = true;
    put_styled(stdout, listing->options.color ? STYLE_BOLD : NULL, heading);
    putchar('\n');
}

static void put_entry(struct list_request *listing, const struct listed_event *entry)
{
    char label[300];

    snprintf(label, sizeof(label), "  %-26s ", entry->name);
    listing->text.size = 0;
    buffer_printf(&listing->text, entry->reason[0] ? "%s [%s]" : "%s", entry->description,
                  entry->reason);
    put_hanging(stdout, NULL, label, buffer_text(&listing->text), listing->options.columns);
}

static void put_kind(struct list_request *listing, enum event_kind kind)
{
    size_t count = 0;

    vec_for_each(entry, &listing->listed.entries)
        count += entry->kind == kind && entry->opens;
    if (count)
        put_heading(listing, headings[kind]);
    if (count > LONG_LIST && !listing->pattern) {
        printf("  %zu of them; 'pmcprof list %s' shows them\n", count, event_kind_name(kind));
        return;
    }
    vec_for_each(entry, &listing->listed.entries) {
        if (entry->kind == kind && entry->opens)
            put_entry(listing, entry);
    }
}

/* Names every event that fails as `first` does, and marks them as shown. */
static void put_failures_like(struct list_request *listing, const struct listed_event *first,
                              bool *shown)
{
    size_t count = 0;

    listing->text.size = 0;
    vec_for_each(entry, &listing->listed.entries) {
        if (entry->opens || strcmp(entry->reason, first->reason) != 0)
            continue;
        shown[entry - listing->listed.entries.items] = true;
        if (++count <= NAMES_FOR_A_REASON || listing->pattern)
            buffer_printf(&listing->text, "%s%s", count > 1 ? ", " : "", entry->name);
    }
    if (count > NAMES_FOR_A_REASON && !listing->pattern)
        buffer_printf(&listing->text, " and %zu more", count - NAMES_FOR_A_REASON);
    put_hanging(stdout, NULL, "  ", buffer_text(&listing->text), listing->options.columns);
    put_hanging(stdout, listing->options.color ? STYLE_YELLOW : NULL, "    why: ", first->reason,
                listing->options.columns);
}

static int put_text(struct list_request *listing)
{
    bool *shown = calloc(listing->listed.entries.count, sizeof(*shown));
    bool has_failures = false;

    if (!shown)
        return -ENOMEM;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        put_kind(listing, (enum event_kind)kind);
    vec_for_each(entry, &listing->listed.entries) {
        if (entry->opens || shown[entry - listing->listed.entries.items])
            continue;
        if (!has_failures)
            put_heading(listing, "Not available");
        has_failures = true;
        put_failures_like(listing, entry, shown);
    }
    free(shown);
    return listing->text.failed ? -ENOMEM : 0;
}

static void put_json(const struct event_listing *listed)
{
    fputs("{\"events\": [", stdout);
    vec_for_each(entry, &listed->entries) {
        printf("%s\n  {\"name\": ", entry == listed->entries.items ? "" : ",");
        put_json_string(stdout, entry->name);
        printf(", \"kind\": \"%s\", \"supported\": %s, \"description\": ",
               event_kind_name(entry->kind), entry->opens ? "true" : "false");
        put_json_string(stdout, entry->description);
        fputs(", \"reason\": ", stdout);
        if (entry->reason[0])
            put_json_string(stdout, entry->reason);
        else
            fputs("null", stdout);
        putchar('}');
    }
    fputs("]}\n", stdout);
}

static int list_machine(const char *pattern, bool json)
{
    struct list_request listing = {.options = result_options(stdout), .pattern = pattern};
    int result = event_listing_take(pattern, &listing.listed);
    bool has_match = listing.listed.entries.count;

    if (!result && json)
        put_json(&listing.listed);
    else if (!result && has_match)
        result = put_text(&listing);
    if (!result && !has_match)
        cli_error("no event matches '%s'; 'pmcprof list' shows them all", pattern);
    event_listing_free(&listing.listed);
    buffer_free(&listing.text);
    return result_close(stdout, NULL, result) && has_match ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_list(int argc, char **argv)
{
    static const struct option options[] = {
        {"core", required_argument, NULL, 'c'}, {"json", no_argument, NULL, 'j'}, {0}};
    const char *core = NULL;
    bool json = false;
    int option;

    while ((option = cli_next_option(&list_command, argc, argv, "", options)) != OPTION_END) {
        if (option == OPTION_BAD)
            return EXIT_USAGE;
        if (option == 'c')
            core = optarg;
        else
            json = true;
    }
    if (argc - optind > 1) {
        cli_error("list takes one pattern; put it in quotes if it holds a *");
        return EXIT_USAGE;
    }
    return core ? list_core(core, argv[optind], json) : list_machine(argv[optind], json);
}

const struct command list_command = {
    .name = "list",
    .summary = "show the events that this machine can measure",
    .help = list_help,
    .run = run_list,
};
