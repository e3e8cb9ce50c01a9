#include "profiler/count/thread_chase.h"

#include "notice/events.h"

struct thread_chase {
    struct event_list *events;
    const struct scope *scope;
    struct counters *counters;
    bool is_running, is_over;
    struct counts pieces; /* of the threads whose counters are closed */
    uint64_t time_counted;
    struct event_list clock_event;
    struct counters clock; /* enabled whenever any thread runs */
};

static int open_clock(struct thread_chase *chase, struct error *error)
{
    struct perf_event_attr attr = attr_dummy();
    struct scope scope = *chase->scope;

    attr.read_format = FORMAT_TIMES;
    scope.on_each_cpu = false;
    if (!event_list_add(&chase->clock_event, "clock", &attr))
        return error_no_memory(error);
    return counters_open(&chase->clock, &chase->clock_event, &scope, error);
}

int thread_chase_open(struct event_list *events, const struct scope *scope,
                      struct counters *counters, struct thread_chase **chase, struct error *error)
{
    struct scope first_thread = *scope;

    *chase = calloc(1, sizeof(**chase));
    if (!*chase)
        return error_no_memory(error);
    **chase = (struct thread_chase){.events = events, .scope = scope, .counters = counters};
    first_thread.tids_inherit = false;

    int result = counters_open(counters, events, &first_thread, error);
    return result ? result : open_clock(*chase, error);
}

int thread_chase_switch(struct thread_chase *chase, bool on, struct error *error)
{
    chase->is_running = on;
    chase->is_over = !on;
    return on ? counters_enable(&chase->clock, chase->scope, error)
              : counters_disable(&chase->clock, error);
}

/* If this fails, most often because the thread has exited, its time is reported as missed. */
static void catch_thread(struct thread_chase *chase, int32_t tid)
{
    struct scope scope = {.tids = &tid,
                          .tid_count = 1,
                          .on_each_cpu = chase->scope->on_each_cpu,
                          .cpus = chase->scope->cpus};
    struct counters caught = {0};
    struct error ignored;

    if (counters_open(&caught, chase->events, &scope, &ignored) ||
        (chase->is_running && counters_enable(&caught, &scope, &ignored)) ||
        counters_take(chase->counters, &caught))
        counters_close(&caught);
}

static void release_thread(struct thread_chase *chase, int32_t tid)
{
    struct counters *counters = chase->counters;
    uint64_t time = 0;
    struct error ignored;

    vec_for_each(counter, &counters->list) {
        struct count piece = {.event = counter->event, .cpu = counter->cpu, .tid = tid};

        if (counter->tid == tid && !counter_read(counter, &piece.reading, &ignored) &&
            !vec_push(&chase->pieces.rows, piece) && piece.reading.enabled > time)
            time = piece.reading.enabled;
    }
    chase->time_counted += time;
    counters_close_thread(counters, tid);
}

void thread_chase_follow(struct thread_chase *chase, struct thread_exits *exits)
{
    struct thread_change change;

    while (thread_exits_next_change(exits, &change)) {
        if (!change.is_birth)
            release_thread(chase, change.tid);
        else if (!chase->is_over)
            catch_thread(chase, change.tid);
    }
}

int thread_chase_finish(struct thread_chase *chase, struct counts *pieces, struct error *error)
{
    struct reading all;
    int result = counter_read(&chase->clock.list.items[0], &all, error);

    if (result)
        return result;
    while (chase->counters->list.count)
        release_thread(chase, chase->counters->list.items[0].tid);
    vec_for_each(piece, &chase->pieces.rows) {
        if (vec_push(&pieces->rows, *piece))
            return error_no_memory(error);
    }

    double missed = all.enabled > chase->time_counted
                        ? 100 * (double)(all.enabled - chase->time_counted) / (double)all.enabled
                        : 0;
    uint64_t tenths = (uint64_t)(missed * 10 + 0.5);

    if (tenths &&
        notices_add(&chase->events->notices,
                    NOTICE(notice_threads_counted_late, .figures = {tenths / 10, tenths % 10})))
        return error_no_memory(error);
    return 0;
}

void thread_chase_free(struct thread_chase *chase)
{
    if (!chase)
        return;
    counters_close(&chase->clock);
    event_list_free(&chase->clock_event);
    vec_free(&chase->pieces.rows);
    free(chase);
}
