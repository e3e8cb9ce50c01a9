/* Errors, warnings and the progress line, all on standard error. */
#include <inttypes.h>
#include <unistd.h>

#include "internal/clock.h"
#include "profiler/cli/common/cli.h"
#include "profiler/model/text.h"

#define PROGRESS_DELAY (500 * NS_PER_MS)
#define PROGRESS_INTERVAL (100 * NS_PER_MS)

static struct {
    struct progress progress;
    uint64_t next_draw;
    unsigned signals_before;
    bool wanted;
    bool on_screen;
} status_line;

static bool is_quiet;

void cli_be_quiet(void)
{
    is_quiet = true;
}

bool cli_wants_color(FILE *stream)
{
    const char *no_color = getenv("NO_COLOR");
    const char *term = getenv("TERM");

    return isatty(fileno(stream)) && !(no_color && *no_color) &&
           !(term && strcmp(term, "dumb") == 0);
}

/* Paths and names may hold anything: keep them from driving the terminal. */
static void make_plain(char *text, size_t size)
{
    struct buffer plain = {0};

    for (const char *at = text; *at && plain.size + 4 < size;) {
        char bytes[4];

        buffer_append(&plain, bytes, text_encode(text_next(&at), bytes));
    }
    snprintf(text, size, "%s", plain.failed ? "out of memory" : buffer_text(&plain));
    buffer_free(&plain);
}

void cli_progress_end(void)
{
    if (status_line.on_screen)
        fputs("\r\033[K", stderr);
    status_line.on_screen = false;
}

void cli_message(const char *prefix, const char *format, ...)
{
    va_list arguments;
    char line[4096];

    if (is_quiet && strcmp(prefix, CLI_ERROR_PREFIX) != 0)
        return;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    make_plain(line, sizeof(line));
    cli_progress_end();
    fprintf(stderr, "pmcprof: %s%s\n", prefix, line);
}

bool cli_succeeded(int result, const struct error *error)
{
    if (result)
        cli_error("%s", error->message);
    return !result;
}

static bool ran_out_of_memory;

bool cli_ran_out_of_memory(void)
{
    return ran_out_of_memory;
}

bool cli_have_memory(int result)
{
    ran_out_of_memory |= result != 0;
    if (result)
        cli_error("out of memory");
    return !result;
}

void cli_show_notices(const struct notices *notices, size_t *shown)
{
    for (; *shown < notices->list.count; ++*shown)
        if (notices->list.items[*shown].topic != TOPIC_MINOR)
            cli_warning("%s", notices->list.items[*shown].text);
}

static bool draw_progress(struct progress *self, const char *activity, uint64_t done,
                          uint64_t total)
{
    (void)self;
    if (status_line.wanted && monotonic_ns() >= status_line.next_draw) {
        char text[64];

        snprintf(text, sizeof(text), "%s", activity);
        make_plain(text, sizeof(text));
        if (total)
            fprintf(stderr, "\r%s: %.0f%%\033[K", text, 100.0 * (double)done / (double)total);
        else
            fprintf(stderr, "\r%s: %" PRIu64 "\033[K", text, done);
        status_line.on_screen = true;
        status_line.next_draw = monotonic_ns() + PROGRESS_INTERVAL;
    }
    return cli_signal_count() == status_line.signals_before;
}

struct progress *cli_progress_begin(void)
{
    status_line.progress.keep_going = draw_progress;
    status_line.next_draw = monotonic_ns() + PROGRESS_DELAY;
    status_line.signals_before = cli_signal_count();
    status_line.wanted = !is_quiet && cli_wants_color(stderr);
    return &status_line.progress;
}
