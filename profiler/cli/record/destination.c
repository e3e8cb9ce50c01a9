#include "profiler/cli/record/destination.h"

#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profiler/cli/common/reporting.h"
#include "symbolize/elf/mapped.h"

#define CHILD_CHECK_INTERVAL (25 * NS_PER_MS)

static int begin_draft(struct destination *destination, struct error *error)
{
    destination->draft = draft_new(capture_new_catalog(destination->capture));
    return destination->draft ? destination->ops->begin(destination, error)
                              : error_no_memory(error);
}

int destination_prepare(struct destination *destination, struct capture *capture,
                        struct error *error)
{
    destination->capture = capture;

    int result = begin_draft(destination, error);
    if (result == 0)
        cli_show_notices(&destination->draft->catalog->notices, &destination->notices_shown);
    return result;
}

int destination_confirm(struct destination *destination, struct error *error)
{
    destination->cut_time = monotonic_ns() + destination->options->target.delay;

    int result = destination->ops->confirm ? destination->ops->confirm(destination, error) : 0;
    capture_wake_at(destination->capture, destination->due);
    return result;
}

static int add_names(struct destination *destination, struct progress *progress,
                     struct error *error)
{
    return capture_name(destination->capture, !destination->options->skip_lines, progress, error);
}

static bool until_signal(struct progress *self, const char *activity, uint64_t done, uint64_t total)
{
    (void)self;
    (void)activity;
    (void)done;
    (void)total;
    return cli_signal_count() < 2;
}

/* The first signal ends sampling, and a second the reading of lines, as for the last file. */
static bool complete_previous(struct destination *destination)
{
    struct error error;
    int result = add_names(destination, &(struct progress){until_signal}, &error);

    if (result == 0)
        result = recording_writer_finish(destination->previous->writer, &error);
    if (result == 0 && destination->ops->follow_up)
        result = destination->ops->follow_up(destination, &error);
    if (result < 0)
        cli_warning("%s", error.message);
    return result == 0;
}

static void retire(struct destination *destination, bool succeeded)
{
    destination->ops->retire(destination, succeeded);
    uploader_wake(destination->uploader);
    draft_free(destination->previous);
    destination->previous = NULL;
    destination->is_snapshot = false;
    destination->child = 0;
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

/* AddressSanitizer's allocator stays locked in the child if another thread was in it at the fork.
 */
static pid_t fork_if_safe(void)
{
#ifdef PMCPROF_ASAN
    return -1;
#else
    return fork();
#endif
}

static void start_child(struct destination *destination)
{
    pid_t child = fork_if_safe();

    if (child == 0) {
        cli_catch_signals(0);
        mapped_guard_install(); /* every fork removes it */
        capture_restore_priority(destination->capture);
        _exit(complete_previous(destination) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    if (child > 0)
        destination->child = child;
    else /* The source queues samples meanwhile, and counts any that it has no room for. */
        retire(destination, complete_previous(destination));
}

static void reap_child(struct destination *destination, int flags)
{
    int status = EXIT_FAILURE;

    if (!destination->child || TEMP_FAILURE_RETRY(waitpid(destination->child, &status, flags)) == 0)
        return;
    if (WIFSIGNALED(status))
        cli_warning("the process that adds lines to a recording was killed (%s); if memory is "
                    "short, record with --no-inline",
                    strsignal(WTERMSIG(status)));
    retire(destination, status == 0);
}

static int turn_over(struct destination *destination, struct error *error)
{
    int result = capture_seal(destination->capture, error);

    if (result < 0)
        return result;
    destination->previous = destination->draft;
    destination->draft = NULL;
    destination->is_cutting = false;
    destination->ops->set_aside(destination);
    if (destination->previous->failure)
        retire(destination, false);
    else
        start_child(destination);

    result = begin_draft(destination, error);
    if (result < 0)
        return result;

    /* It starts with the warnings that hold for every file, which have been shown. */
    struct draft *draft = destination->draft;
    destination->notices_shown = draft->catalog->notices.list.count;
    return capture_continue(destination->capture, draft->catalog, &draft->summary.sink, error);
}

static int cut_if_due(struct destination *destination, struct error *error)
{
    uint64_t now = monotonic_ns();

    if (!destination->ops->wants_cut || destination->is_cutting || destination->child ||
        !(destination->snapshot_is_wanted ||
          (now > destination->cut_time && destination->ops->wants_cut(destination, now))))
        return 0;
    destination->is_cutting = true;
    destination->is_snapshot = destination->snapshot_is_wanted;
    destination->snapshot_is_wanted = false;
    destination->cut_time = now > destination->cut_time ? now : destination->cut_time;
    return capture_cut(destination->capture, error);
}

int destination_step(struct destination *destination, int status, struct error *error)
{
    cli_show_notices(&destination->draft->catalog->notices, &destination->notices_shown);
    reap_child(destination, WNOHANG);

    int result =
        status == CAPTURE_AT_CUT ? turn_over(destination, error) : cut_if_due(destination, error);
    capture_wake_at(destination->capture, destination->child ? monotonic_ns() + CHILD_CHECK_INTERVAL
                                          : destination->is_cutting ? 0
                                                                    : destination->due);
    return result;
}

int destination_snapshot(struct destination *destination, struct error *error)
{
    destination->snapshot_is_wanted = true;
    return cut_if_due(destination, error);
}

bool destination_owes_snapshot(const struct destination *destination)
{
    return destination->snapshot_is_wanted || destination->is_snapshot;
}

int destination_finish(struct destination *destination, struct error *error)
{
    int result = capture_seal(destination->capture, error);

    destination->cut_time = monotonic_ns();
    reap_child(destination, 0);
    destination->is_snapshot = false;
    if (result == 0)
        result = add_names(destination, cli_progress_begin(), error);
    cli_progress_end();
    destination->capture = NULL;
    return result;
}

int destination_present(struct destination *destination, struct draft *draft, const char *suggested,
                        struct error *error)
{
    const char *report = destination->options->report;

    cli_show_notices(&draft->catalog->notices, &destination->notices_shown);
    record_summary_print(&draft->summary, draft->name, recording_writer_size(draft->writer));
    if (report && report_to_file(draft->name, report) != EXIT_SUCCESS)
        return error_set(error, ECANCELED, "%s", "");
    if (suggested && record_summary_has_samples(&draft->summary))
        record_summary_suggest(suggested);
    return 0;
}

void destination_free(struct destination *destination)
{
    if (!destination)
        return;
    reap_child(destination, 0);

    struct draft *draft = destination->draft;
    destination->ops->free(destination);
    draft_free(draft);
}
