#include "profiler/capture/choose_source.h"

#include "notice/timer.h"
#include "profiler/perf/counters.h"
#include "profiler/perf/diagnosis.h"
#include "profiler/resolve/python/bpf_reader.h"
#include "profiler/resolve/python/stop_reader.h"
#include "profiler/source/rings/ring_source.h"
#include "profiler/source/timer/timer_source.h"
#include "profiler/source/waits/wait_source.h"

static bool perf_events_are_banned(void)
{
    struct open_request request = {attr_dummy(), 0, -1, -1};
    int result = try_request(&request);

    return is_denial(result) || result == -ENOSYS || result == -ENODEV;
}

static bool has_exact_waits(const struct source *source)
{
    vec_for_each(event, &source->events)
        if (event->is_off_cpu)
            return true;
    return false;
}

static void append(struct error *error, const char *separator, const char *text)
{
    size_t length = strlen(error->message);

    snprintf(error->message + length, sizeof(error->message) - length, "%s%s", separator, text);
}

/* `error` comes in with the reason why perf events failed. */
static int fall_back_on_timers(const struct sampler_options *options, struct target *target,
                               size_t queue_bytes, struct source **source, struct error *error)
{
    struct open_request request = {attr_dummy(), 0, -1, -1};
    struct error cause;
    int result = timer_source_open(options, target, queue_bytes, source, &cause);

    if (result < 0) {
        append(error, ". Timers cannot stand in: ", cause.message);
        return result;
    }
    diagnose_open(&request, try_request(&request), &cause);
    if (notices_add(&(*source)->notices,
                    NOTICE(notice_timer_for_perf, .subject = "sampling with timers",
                           .detail = cause.message, .figures = {timer_source_top_rate()})) == 0)
        return 0;
    (*source)->ops->free(*source);
    return error_no_memory(error);
}

static int open_sampler(const struct sampler_options *options, struct target *target,
                        size_t queue_bytes, struct source **source, struct error *error)
{
    struct error ignored;

    if (options->sampler == SAMPLER_TIMER)
        return timer_source_open(options, target, queue_bytes, source, error);

    int result = ring_source_open(options, target, queue_bytes, source, error);
    /* Exact waits need kernel mode. Without it they are sampled, whichever source runs. */
    if (is_denial(result) && options->off_cpu && !options->wakeups) {
        struct sampler_options without_waits = *options;

        without_waits.off_cpu = false;
        result = ring_source_open(&without_waits, target, queue_bytes, source, error);
    }
    if (result == 0 || !perf_events_are_banned() ||
        timer_source_check(options, target_spec(target), &ignored))
        return result;
    /* Tracing a process that somebody else started is the user's to decide. */
    if (options->sampler == SAMPLER_AUTO && target_scope(target)->before_exec)
        return fall_back_on_timers(options, target, queue_bytes, source, error);
    append(error, "; ", "or sample without perf events, by --sampler timer");
    return result;
}

static int open_with_waits(const struct sampler_options *options, struct target *target,
                           size_t queue_bytes, struct source **source, struct error *error)
{
    int result = open_sampler(options, target, queue_bytes, source, error);

    /* With -C, a wait may end on a CPU that is not watched. */
    if (result < 0 || !options->off_cpu ||
        (target_spec(target)->cpu_list && has_exact_waits(*source)))
        return result;
    return wait_source_wrap(options, target, queue_bytes, source, error);
}

/* Readers of Python frames that work through a hook come before the source, and BPF's after it. */
int choose_source(struct sampler_options options, struct target *target, size_t queue_bytes,
                  struct source **source, struct python_readers *readers, struct error *error)
{
    bool wants_python = !options.no_python && options.call_graph != CALL_GRAPH_NONE;

    if (wants_python && !(readers->samples = python_stop_reader_new(&options.stop_hook)))
        return error_no_memory(error);
    if (wants_python && options.off_cpu &&
        !(readers->snapshots = python_stop_reader_new(&options.snapshot_hook)))
        return error_no_memory(error);

    int result = open_with_waits(&options, target, queue_bytes, source, error);
    if (result || !wants_python || !(*source)->ops->attach_bpf)
        return result;
    python_reader_free(readers->samples);
    readers->samples = python_bpf_reader_new(*source, target_spec(target));
    if (readers->samples)
        return 0;
    (*source)->ops->free(*source);
    return error_no_memory(error);
}
