#include "profiler/source/waits/wait_source.h"

#include <stdatomic.h>

#include "internal/thread.h"
#include "notice/sampling.h"
#include "os/procfs.h"
#include "profiler/source/waits/wait_poller.h"

#define ROUNDS_PER_SECOND 100
#define PAUSE_FACTOR 10 /* rounds are slowed to take at most a tenth of a CPU */
#define FORKS_BETWEEN_SWEEPS 4096

struct wait_source {
    struct source source;
    struct source_ops ops; /* it has the optional ones that the inner source has */
    struct source *inner;
    bool is_sampling; /* else only the first round after each `enable` is needed */

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock; /* guards the poller and the fields down to `result` */
    pthread_cond_t changed;
    struct wait_poller *poller;
    struct load_shedder shedder;
    bool is_enabled, is_stopped;
    int result;

    /* The reader passes these through a lock of their own, which no round holds. */
    pthread_mutex_t news_lock;
    struct threads forked;
    atomic_uint refusals;

    /* The reader's. */
    struct record held; /* the inner source's next */
    bool holds_record, has_given_own;
};

static struct wait_source *waits_of(struct source *source)
{
    return (struct wait_source *)source;
}

static int take_round(struct wait_source *waits)
{
    int result = 0;

    pthread_mutex_lock(&waits->news_lock);
    vec_for_each(thread, &waits->forked.list)
        result |= wait_poller_add(waits->poller, *thread);
    waits->forked.list.count = 0;
    pthread_mutex_unlock(&waits->news_lock);
    result |= wait_poller_round(waits->poller);
    waits->refusals = (unsigned)wait_poller_refusals(waits->poller);
    return result;
}

/* The pauses vary, or they could keep step with a program that has a rhythm of its own. */
static struct timespec time_of_next_round(uint64_t cost)
{
    uint64_t now = monotonic_ns();
    uint64_t pause = NS_PER_SECOND / ROUNDS_PER_SECOND;

    if (pause < PAUSE_FACTOR * cost)
        pause = PAUSE_FACTOR * cost;
    now += pause / 2 + hash_mix(now, cost) % pause;
    return (struct timespec){(time_t)(now / NS_PER_SECOND), (long)(now % NS_PER_SECOND)};
}

static void *poll_waits(void *context)
{
    struct wait_source *waits = context;

    pthread_mutex_lock(&waits->lock);
    while (!waits->is_stopped && !waits->result) {
        uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);

        if (waits->is_enabled)
            waits->result = take_round(waits);
        if (waits->is_enabled && waits->is_sampling) {
            struct timespec due = time_of_next_round(clock_ns(CLOCK_THREAD_CPUTIME_ID) - began);

            pthread_cond_timedwait(&waits->changed, &waits->lock, &due);
        } else {
            pthread_cond_wait(&waits->changed, &waits->lock);
        }
    }
    pthread_mutex_unlock(&waits->lock);
    return NULL;
}

static int start(struct source *source, struct error *error)
{
    struct wait_source *waits = waits_of(source);
    int result = waits->inner->ops->start(waits->inner, error);

    if (result < 0)
        return result;
    source->ready_fd = waits->inner->ready_fd;
    result = thread_start(&waits->thread, poll_waits, waits);
    waits->has_thread = result == 0;
    return result ? error_set(error, -result, "cannot start a thread: %s; check 'ulimit -u'",
                              strerror(-result))
                  : 0;
}

static void set_state(struct wait_source *waits, bool is_enabled, bool is_stopped)
{
    pthread_mutex_lock(&waits->lock);
    if (!is_enabled && !is_stopped && waits->poller)
        wait_poller_pause(waits->poller);
    waits->is_enabled = is_enabled;
    waits->is_stopped |= is_stopped;
    pthread_cond_signal(&waits->changed);
    pthread_mutex_unlock(&waits->lock);
}

static int enable(struct source *source, struct error *error)
{
    struct wait_source *waits = waits_of(source);
    int result = waits->inner->ops->enable(waits->inner, error);

    set_state(waits, result == 0, false);
    return result;
}

static void disable(struct source *source)
{
    struct wait_source *waits = waits_of(source);

    set_state(waits, false, false);
    waits->inner->ops->disable(waits->inner);
}

/* Waits that are still open stay so: the reader ends them where the recording ends. */
static void stop(struct source *source)
{
    struct wait_source *waits = waits_of(source);

    set_state(waits, false, true);
    waits->inner->ops->stop(waits->inner);
}

/* Rounds empty the list, but there may be none for hours. */
static void forget_exited(struct threads *threads)
{
    size_t kept = 0;

    vec_for_each(thread, &threads->list)
        if (thread_state(*thread))
            threads->list.items[kept++] = *thread;
    threads->list.count = kept;
}

static int note_fork(struct wait_source *waits, const struct record *record)
{
    pthread_mutex_lock(&waits->news_lock);
    int result = vec_push(&waits->forked.list, (struct thread){record->pid, record->tid});
    if (waits->forked.list.count % FORKS_BETWEEN_SWEEPS == 0)
        forget_exited(&waits->forked);
    pthread_mutex_unlock(&waits->news_lock);
    return result;
}

static int next(struct source *source, struct record *record, struct error *error)
{
    struct wait_source *waits = waits_of(source);
    uint64_t now = monotonic_ns();
    int status = waits->holds_record ? SOURCE_RECORD
                                     : waits->inner->ops->next(waits->inner, &waits->held, error);

    if (status < 0)
        return status;
    if (waits->has_given_own)
        queue_pop(waits->shedder.queue);
    if ((status == SOURCE_RECORD && !waits->holds_record && waits->held.kind == RECORD_FORK &&
         note_fork(waits, &waits->held)) ||
        (status != SOURCE_RECORD && notices_add_all(&source->notices, &waits->inner->notices)))
        return error_no_memory(error);

    /* One of ours is due once no earlier record of the inner source can still come. */
    const struct record *own = queue_peek(waits->shedder.queue);
    waits->has_given_own = own && (status == SOURCE_RECORD ? own->time < waits->held.time
                                   : status == SOURCE_IDLE ? own->time + SOURCE_LATENCY < now
                                                           : true);
    waits->holds_record = status == SOURCE_RECORD && waits->has_given_own;
    if (!waits->has_given_own && status != SOURCE_RECORD)
        return status;
    *record = waits->has_given_own ? *own : waits->held;
    return SOURCE_RECORD;
}

static int describe_span(struct wait_source *waits)
{
    struct notices *notices = &waits->source.span_notices;
    bool is_yama = procfs_number(0, SYSCTL_DIRECTORY "yama/ptrace_scope") > 0;

    pthread_mutex_lock(&waits->lock);
    int result = waits->result;
    pthread_mutex_unlock(&waits->lock);
    notices_free(notices);
    if (waits->refusals)
        result |= notices_add(
            notices, NOTICE(notice_wait_stacks_refused, .figures = {waits->refusals},
                            .detail = is_yama ? ", or let pmcprof start the program" : ""));
    return result | notices_add_all(notices, &waits->inner->span_notices);
}

static int read_totals(struct source *source, uint32_t event, struct source_totals *totals,
                       struct error *error)
{
    struct wait_source *waits = waits_of(source);
    int result = 0;

    *totals = (struct source_totals){0};
    if (event < waits->inner->events.count)
        result = waits->inner->ops->read_totals(waits->inner, event, totals, error);
    return result == 0 && describe_span(waits) ? error_no_memory(error) : result;
}

static int attach_bpf(struct source *source, bool to_tracepoints, int program_fd)
{
    struct source *inner = waits_of(source)->inner;

    return inner->ops->attach_bpf(inner, to_tracepoints, program_fd);
}

static bool catch_up(struct source *source, uint64_t deadline)
{
    struct source *inner = waits_of(source)->inner;

    return inner->ops->catch_up(inner, deadline);
}

static int take_chains(struct source *source, bool takes_chains, struct error *error)
{
    struct source *inner = waits_of(source)->inner;

    return inner->ops->take_chains(inner, takes_chains, error);
}

static void free_source(struct source *source)
{
    struct wait_source *waits = waits_of(source);

    set_state(waits, false, true);
    if (waits->has_thread)
        pthread_join(waits->thread, NULL);
    waits->inner->ops->free(waits->inner);
    wait_poller_free(waits->poller);
    load_shedder_destroy(&waits->shedder);
    vec_free(&waits->forked.list);
    pthread_cond_destroy(&waits->changed);
    source_destroy(source);
    free(waits);
}

/* Returns off-cpu's position among the events, or NO_ID when memory runs out. */
static uint32_t list_events(struct wait_source *waits)
{
    struct source_event sampled = {.name = "off-cpu",
                                   .unit = "nanoseconds",
                                   .frequency = ROUNDS_PER_SECOND,
                                   .is_off_cpu = true};
    struct source *source = &waits->source;
    uint32_t position = NO_ID;

    vec_for_each(event, &waits->inner->events) {
        if (event->is_off_cpu && position == NO_ID)
            position = (uint32_t)source->events.count;
        if (vec_push(&source->events, *event))
            return NO_ID;
    }
    waits->is_sampling = position == NO_ID;
    if (!waits->is_sampling)
        return position;
    source->promises.every_switch = false;
    if (vec_push(&source->events, sampled) ||
        notices_add(&source->notices, NOTICE(notice_waits_sampled, .figures = {ROUNDS_PER_SECOND})))
        return NO_ID;
    return (uint32_t)source->events.count - 1;
}

int wait_source_wrap(const struct sampler_options *options, const struct target *target,
                     size_t queue_bytes, struct source **source, struct error *error)
{
    struct wait_source *waits = malloc(sizeof(*waits));
    struct source *inner = *source;
    pthread_condattr_t monotonic;

    if (!waits) {
        inner->ops->free(inner);
        return error_no_memory(error);
    }
    *waits = (struct wait_source){
        .source = {.ops = &waits->ops, .promises = inner->promises, .name = inner->name},
        .ops = {.start = start,
                .enable = enable,
                .disable = disable,
                .stop = stop,
                .next = next,
                .read_totals = read_totals,
                .attach_bpf = inner->ops->attach_bpf ? attach_bpf : NULL,
                .free = free_source,
                .catch_up = inner->ops->catch_up ? catch_up : NULL,
                .take_chains = inner->ops->take_chains ? take_chains : NULL},
        .inner = inner,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .news_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    memcpy(waits->source.setup, inner->setup, sizeof(inner->setup));
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&waits->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);

    int result = notices_add_all(&waits->source.notices, &inner->notices);
    struct wait_poller_options polling = {
        .hook = options->snapshot_hook,
        .event = list_events(waits),
        .register_arch = inner->promises.register_arch,
        .reports_mappings = !inner->promises.mapping_records,
    };
    polling.reports_ends = waits->is_sampling;
    if (options->call_graph != CALL_GRAPH_NONE)
        polling.stack_bytes = options->stack_bytes ? options->stack_bytes : STACK_COPY_MAX;
    if (result == 0 && polling.event != NO_ID &&
        load_shedder_init(&waits->shedder, queue_bytes, (uint32_t)waits->source.events.count) == 0)
        waits->poller = wait_poller_new(&polling, target, &waits->shedder);
    if (!waits->poller) {
        free_source(&waits->source);
        return error_no_memory(error);
    }
    *source = &waits->source;
    return 0;
}
