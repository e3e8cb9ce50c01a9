#include "internal/clock.h"
#include "profiler/cli/common/commands.h"
#include "profiler/cli/common/reporting.h"
#include "profiler/cli/count/stat_options.h"
#include "profiler/cli/count/stat_sheet.h"

/* The longest sleep, which bounds the wait for a signal that arrived just before it. */
#define LONGEST_WAIT (200 * NS_PER_MS)

struct stat_run {
    struct stat_options options;
    struct counting counting;
    struct sheet sheet;
    FILE *out;
    struct target *target;
    uint64_t began; /* when counting started, or 0 */
    struct counts totals;
    struct counts earlier; /* the totals at the end of the previous interval */
    uint64_t earlier_elapsed;
    unsigned intervals;
    size_t notices_shown;
};

/* JSON on standard error must be all there is. It holds the notices and the reasons itself. */
static bool may_remark(const struct stat_run *run)
{
    return !(run->options.json || run->options.separator) || run->options.output;
}

static void show_notices(struct stat_run *run)
{
    if (may_remark(run))
        cli_show_notices(&run->counting.events.notices, &run->notices_shown);
}

/* The output is opened late, so that a failed start leaves an earlier file alone. */
static bool open_output(struct stat_run *run)
{
    if (!run->out)
        run->out = run->options.output ? result_open(run->options.output) : stderr;
    return run->out;
}

static bool write_sheet(struct stat_run *run)
{
    int result = 0;

    show_notices(run);
    if (!open_output(run))
        return false;
    if (run->options.json) {
        sheet_write_json(run->out, &run->sheet);
    } else if (run->options.separator) {
        sheet_write_csv(run->out, &run->sheet, run->options.separator);
    } else {
        struct output_options options = result_options(run->out);

        result = sheet_write_table(run->out, &run->sheet, &options);
    }
    return fflush(run->out) == 0 && cli_have_memory(result);
}

static bool succeeded(int result, const struct error *error)
{
    if (result)
        cli_error("%s", error->message);
    return !result;
}

static bool read_totals(struct stat_run *run, uint64_t *elapsed)
{
    struct error error;

    *elapsed = run->began ? monotonic_ns() - run->began : 0;
    return succeeded(counting_read(&run->counting, &run->totals, &error), &error);
}

static bool write_interval(struct stat_run *run)
{
    uint64_t elapsed;

    if (!read_totals(run, &elapsed))
        return false;

    /* The earlier totals become this interval's counts, and then the two change places. */
    struct counts counts = run->earlier;
    run->earlier = run->totals;
    run->totals = counts;
    for (size_t i = 0; i < run->totals.rows.count; i++) {
        struct reading reading = run->earlier.rows.items[i].reading;

        reading_subtract(&reading, &run->totals.rows.items[i].reading);
        run->totals.rows.items[i].reading = reading;
    }
    sheet_clear(&run->sheet);
    int result = sheet_add_run(&run->sheet, run->intervals ? &run->totals : &run->earlier,
                               elapsed - run->earlier_elapsed);
    run->sheet.interval = ++run->intervals;
    run->sheet.interval_end = run->earlier_elapsed = elapsed;
    return cli_have_memory(result) && write_sheet(run);
}

static bool begin_counting(struct stat_run *run)
{
    struct error error;

    run->began = monotonic_ns();
    return succeeded(counting_start(&run->counting, &error), &error);
}

/* Intervals keep to their grid, however late one of them is printed. */
static uint64_t time_to_interval(const struct stat_run *run)
{
    uint64_t interval = run->options.interval;

    if (!interval || !run->began)
        return UINT64_MAX;

    uint64_t due = run->began + (run->earlier_elapsed / interval + 1) * interval;
    uint64_t now = monotonic_ns();
    return due > now ? due - now : 0;
}

static bool count_until_end(struct stat_run *run)
{
    enum target_phase phase;
    struct error error;

    while ((phase = target_poll(run->target)) != TARGET_ENDED && !cli_signal_count()) {
        if (phase == TARGET_MEASURED && !run->began && !begin_counting(run))
            return false;
        if (!time_to_interval(run) && !write_interval(run))
            return false;

        uint64_t wait = counting_collect(&run->counting), to_interval = time_to_interval(run);
        wait = to_interval < wait ? to_interval : wait;
        target_wait(run->target, wait < LONGEST_WAIT ? wait : LONGEST_WAIT);
    }
    if (!succeeded(counting_stop(&run->counting, &error), &error))
        return false;

    struct notices *notices = &run->counting.events.notices;
    int result = target_take_warning(run->target, &error)
                     ? notices_add_text(notices, "%s", error.message)
                     : 0;
    if (!result && !run->began)
        result =
            notices_add_text(notices, "the run ended before --delay was over; shorten the delay");
    return cli_have_memory(result);
}

static bool add_run(struct stat_run *run)
{
    uint64_t elapsed;

    return read_totals(run, &elapsed) &&
           cli_have_memory(sheet_add_run(&run->sheet, &run->totals, elapsed));
}

static bool share_one_reason(const struct event_list *list, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (strcmp(list->events.items[i].reason.message, list->events.items[0].reason.message) != 0)
            return false;
    return true;
}

static void explain_no_counters(struct stat_run *run)
{
    const struct event *first = &run->counting.events.events.items[0];
    size_t count = run->counting.asked_count;
    bool is_one_line = share_one_reason(&run->counting.events, count);

    sheet_clear(&run->sheet);
    if ((run->options.json || !is_one_line) && add_run(run))
        write_sheet(run);
    if (may_remark(run) && is_one_line)
        cli_error("cannot count %s: %s", count == 1 ? first->name : "these events",
                  first->reason.message);
    else if (may_remark(run))
        cli_error("none of the events can be counted; each one's reason is in the results");
}

/* Returns false if the run failed, which it has reported; `status` is the command's if it ran. */
static bool count_once(struct stat_run *run, bool is_last, int *status)
{
    struct error error;
    int result = counting_open(&run->counting, target_scope(run->target), &error);

    if (result == -ENOMEM)
        return succeeded(result, &error);
    if (!counting_has_counters(&run->counting)) {
        explain_no_counters(run);
        return false;
    }
    show_notices(run);
    if (!run->options.target.delay && !begin_counting(run))
        return false;
    if (!succeeded(target_start(run->target, &error), &error)) {
        *status = target_finish(run->target, true);
        return false;
    }
    if (!run->options.target.command && !run->options.target.duration && may_remark(run))
        cli_note("counting; press Ctrl-C to stop");

    bool done = count_until_end(run);
    /* A run that was cut short would spoil the mean of the whole ones. */
    bool is_cut = cli_signal_count();
    if (done && run->options.interval)
        done = write_interval(run);
    else if (done)
        done = ((is_cut && run->sheet.runs) || add_run(run)) &&
               (!(is_last || is_cut) || write_sheet(run));

    int own_status = cli_await_command(run->target, may_remark(run) ? "counting" : NULL);
    *status = done ? own_status : EXIT_OWN_FAILURE;
    return done && !is_cut;
}

static bool open_target(struct stat_run *run)
{
    struct error error;
    int result = cli_open_target(&run->options.target, &run->target, &error);

    /* A script cannot know that a process or a CPU is still there, and so gets its JSON. */
    if (run->options.json && (result == -ESRCH || result == -ENODEV)) {
        counting_refuse(&run->counting, result, &error);
        explain_no_counters(run);
        return false;
    }
    return succeeded(result, &error);
}

static int count_all_runs(struct stat_run *run)
{
    int first_failure = 0;
    bool goes_on = true;

    for (uint64_t number = 1; goes_on && number <= run->options.runs; number++) {
        int status = EXIT_OWN_FAILURE;

        if (!open_target(run))
            return EXIT_OWN_FAILURE;
        run->began = 0;
        goes_on = count_once(run, number == run->options.runs, &status);
        cli_catch_signals(0);
        counting_close(&run->counting);
        target_free(run->target);
        if (!first_failure || !goes_on)
            first_failure = status;
    }
    return first_failure;
}

static int run_stat(int argc, char **argv)
{
    struct stat_run run = {.sheet.counting = &run.counting};
    int status = EXIT_OWN_FAILURE;

    /* Whole lines, so that the command's own messages cannot land in the middle of one. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    bool is_valid = stat_options_parse(&stat_command, argc, argv, &run.options);

    run.counting = counting_of(&run.options.events, run.options.split);
    if (is_valid && result_check(run.options.output, false))
        status = count_all_runs(&run);
    if (run.out && run.out != stderr && !result_close(run.out, run.options.output, 0))
        status = EXIT_OWN_FAILURE;

    sheet_clear(&run.sheet);
    vec_free(&run.totals.rows);
    vec_free(&run.earlier.rows);
    counting_free(&run.counting);
    target_spec_free(&run.options.target);
    return status;
}

const struct command stat_command = {
    .name = "stat",
    .summary = "count events for a program, or for the whole system",
    .help = stat_help,
    .run = run_stat,
};
