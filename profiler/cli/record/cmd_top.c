#include <fcntl.h>
#include <unistd.h>

#include "internal/clock.h"
#include "profiler/cli/common/commands.h"
#include "profiler/cli/common/target_options.h"
#include "profiler/cli/record/record_options.h"
#include "profiler/cli/record/screen.h"
#include "profiler/cli/record/top_screen.h"
#include "profiler/output/live_text.h"

static const char help[] =
    "usage: pmcprof top [OPTION]... [--] COMMAND [ARG]...\n"
    "       pmcprof top [OPTION]... -p PID[,PID] | -t TID[,TID] | -a [-C CPUS]\n"
    "\n"
    "Shows the hot functions of a running program, with older samples fading away. On a terminal,\n"
    "arrows choose a function, Enter opens its callers, e switches events and q quits; a launched\n"
    "command is kept off the terminal, and ends with top. Into a pipe, it prints plain snapshots.\n"
    "\n"
    "Options:\n"
    "  -e, --event EVENTS      what to sample; may repeat (default: cycles, else cpu-clock)\n"
    "  -F, --freq HZ           samples a second (default: 999)\n"
    "  -m, --mmap-pages PAGES  pages in each CPU's ring, or a size such as 8M\n" SAMPLER_HELP
    "      --call-graph MODE   dwarf[,BYTES] (the default), fp or none\n"
    "      --no-python         leave out the frames of Python functions\n"
    "  -I, --interval MS       time between refreshes or snapshots (default: 1000)\n"
    "      --half-life SEC     a sample's weight halves in this time; 0 for never (default: 3)\n"
    "  -n, --limit N           functions in a snapshot; 0 for all (default: 20)\n" TARGET_HELP "\n"
    "Examples:\n"
    "  pmcprof top -p 4242\n"
    "  pmcprof top -e cpu-clock,page-faults -- ./server --port 8080\n"
    "  pmcprof top -p 4242 --duration 60 -I 10000 -n 5 > hot.log\n";

/* At first the screen is drawn at every step, so that it does not stay empty for an interval. */
#define EAGER_TIME (500 * NS_PER_MS)
#define FADE_STEP (100 * NS_PER_MS)

enum {
    OPTION_HALF_LIFE = 0x200,
};

struct top {
    struct record_options options;
    uint64_t interval_ms, half_life, limit;

    struct catalog *catalog;
    struct target *target;
    struct capture *capture;
    struct live_profile *profile;
    struct top_screen screen;
    bool has_screen;
    bool has_ended; /* the user, or the reader of the snapshots, has had enough */
    size_t notices_shown;
    uint64_t started, refreshed;
};

static bool take_option(struct top *top, int option, const char *value)
{
    switch (option) {
    case 'I':
        return cli_parse_number("-I", value, 100, INT32_MAX, &top->interval_ms);
    case 'n':
        return cli_parse_number("--limit", value, 0, INT32_MAX, &top->limit);
    case OPTION_HALF_LIFE:
        return cli_parse_seconds("--half-life", value, &top->half_life);
    default:
        return record_options_take(option, value, &top->options);
    }
}

static bool parse_options(struct top *top, int argc, char **argv)
{
    static const struct option known[] = {
        {"event", required_argument, NULL, 'e'},
        {"freq", required_argument, NULL, 'F'},
        {"mmap-pages", required_argument, NULL, 'm'},
        {"sampler", required_argument, NULL, OPTION_SAMPLER},
        {"no-python", no_argument, NULL, OPTION_NO_PYTHON},
        {"call-graph", required_argument, NULL, OPTION_CALL_GRAPH},
        {"interval", required_argument, NULL, 'I'},
        {"half-life", required_argument, NULL, OPTION_HALF_LIFE},
        {"limit", required_argument, NULL, 'n'},
        TARGET_LONG_OPTIONS,
        {0},
    };
    int option = 0;

    while (cli_next_target_option(&top_command, argc, argv, "+e:F:m:I:n:" TARGET_LETTERS, known,
                                  &option))
        if (!take_option(top, option, optarg))
            return false;
    return record_options_finish(&top_command, argc, argv, &top->options);
}

/* A command that shared the terminal would take our keys and write over the table. */
static int open_target_off_terminal(struct top *top, struct error *error)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    int saved[STDERR_FILENO + 1];

    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        saved[fd] = nothing >= 0 && isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
        if (saved[fd] >= 0)
            dup2(nothing, fd);
    }

    int result = cli_open_target(&top->options.target, &top->target, error);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (saved[fd] >= 0) {
            dup2(saved[fd], fd);
            close(saved[fd]);
        }
    }
    if (nothing >= 0)
        close(nothing);
    return result;
}

static int start(struct top *top, struct error *error)
{
    int result = HAVE_NCURSES && screen_is_wanted()
                     ? open_target_off_terminal(top, error)
                     : cli_open_target(&top->options.target, &top->target, error);

    if (result == 0)
        result = capture_open(&top->options.capture, top->target, &top->capture, error);
    if (result < 0)
        return result;
    top->catalog = capture_new_catalog(top->capture);
    top->profile = top->catalog ? live_profile_new(top->catalog) : NULL;
    if (!top->profile)
        return error_no_memory(error);
    top->profile->half_life = top->half_life;
    top->screen = (struct top_screen){.profile = top->profile, .half_life = top->half_life};
    result = capture_start(top->capture, top->catalog, &top->profile->sink, error);
    top->started = top->refreshed = monotonic_ns();
    return result;
}

static void advance(struct top *top, uint64_t now)
{
    uint64_t sampled_from = top->started + top->options.target.delay;

    if (now > sampled_from)
        live_profile_advance(top->profile, now - sampled_from);
    top->refreshed = now;
}

static int print_snapshot(struct top *top, struct error *error)
{
    size_t limit = top->limit ? (size_t)top->limit : SIZE_MAX;

    if (write_live_snapshot(stdout, top->profile, top->refreshed - top->started, limit))
        return error_no_memory(error);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;

    int cause = errno;
    top->has_ended = true;
    return cause == EPIPE ? 0
                          : error_set(error, cause, "cannot write a snapshot: %s", strerror(cause));
}

static int watch(struct top *top, struct error *error)
{
    uint64_t interval = top->interval_ms * NS_PER_MS;
    uint64_t due = top->started + interval;
    int result;

    while ((result = capture_step(top->capture, error)) > 0) {
        uint64_t now = monotonic_ns();
        bool is_due = now >= due;

        if (is_due || now - top->refreshed >= FADE_STEP)
            advance(top, now);
        if (is_due)
            due = now + interval - (now - due) % interval;
        is_due |= top->has_screen && now - top->started < EAGER_TIME;
        if (HAVE_NCURSES && top->has_screen && top_screen_update(&top->screen, is_due))
            return error_no_memory(error);
        if (!top->has_screen && is_due && !top->has_ended) {
            cli_show_notices(&top->catalog->notices, &top->notices_shown);
            if ((result = print_snapshot(top, error)) < 0)
                return result;
        }
        if (cli_signal_count() || top->has_ended || top->screen.wants_to_quit)
            capture_stop(top->capture);
    }
    return result;
}

/* Leaves the last figures, and every warning, where the user can scroll back to them. */
static int conclude(struct top *top, struct error *error)
{
    struct notices notices = {0};

    advance(top, monotonic_ns());

    int result = capture_finish(top->capture, false, NULL, error);
    if (!result && !top->has_ended)
        result = print_snapshot(top, error);
    if (!result && live_gather_notices(top->profile, true, &notices))
        result = error_no_memory(error);
    cli_show_notices(&notices, &top->notices_shown);
    notices_free(&notices);
    return result;
}

static int show(struct top *top, struct error *error)
{
    int result = start(top, error);

    if (result < 0)
        return result;
    top->has_screen = screen_is_wanted() && screen_open(error) == 0;
    if (!top->has_screen && screen_is_wanted())
        cli_warning("printing snapshots, as %s", error->message);
    result = watch(top, error);
    if (HAVE_NCURSES && top->has_screen)
        screen_close();
    return result < 0 ? result : conclude(top, error);
}

static int run(int argc, char **argv)
{
    struct top top = {.interval_ms = 1000, .half_life = 3 * NS_PER_SECOND, .limit = 20};
    struct error error;
    int status = EXIT_USAGE;

    if (parse_options(&top, argc, argv))
        status = show(&top, &error) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (status == EXIT_FAILURE)
        cli_error("%s", error.message);
    capture_free(top.capture);

    int command_status = top.target ? target_finish(top.target, true) : 0;
    if (command_status && status == EXIT_SUCCESS && !cli_signal_count())
        cli_warning("the command ended with status %d", command_status);
    top_screen_free(&top.screen);
    live_profile_free(top.profile);
    catalog_free(top.catalog);
    target_free(top.target);
    record_options_free(&top.options);
    return status;
}

const struct command top_command = {
    .name = "top",
    .summary = "watch the hot functions of a running program",
    .help = help,
    .run = run,
};
