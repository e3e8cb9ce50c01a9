#include "profiler/count/thread_chase.h"

#include "notice/events.h"
#include "profiler/count/thread_exits.h"

struct thread_chase {
    struct counting *counting;
    struct counts pieces; /* of the threads whose counters are closed */
    uint64_t time_counted;
    struct event_list clock_event;
    struct counters clock; /* enabled whenever any thread runs */
};

static int open_clock(struct thread_chase *chase, struct error *error)
{
    struct perf_event_attr attr = attr_dummy();
    struct scope scope = chase->counting->scope;

    attr.read_format = FORMAT_TIMES;
    scope.on_each_cpu = false;
    if (!event_list_add(&chase->clock_event, "clock", &attr))
        return error_no_memory(error);
    return counters_open(&chase->clock, &chase->clock_event, &scope, error);
}

int thread_chase_open(struct counting *counting, struct thread_chase **chase, struct error *error)
{
    struct scope first_thread = counting->scope;

    *chase = calloc(1, sizeof(**chase));
    if (!*chase)
        return error_no_memory(error);
    (*chase)->counting = counting;
    first_thread.tids_inherit = false;

    int result = counters_open(&counting->counters, &counting->events, &first_thread, error);
    return result ? result : open_clock(*chase, error);
}

int thread_chase_switch(struct thread_chase *chase, bool on, struct error *error)
{
    return on ? counters_enable(&chase->clock, &chase->counting->scope, error)
              : counters_disable(&chase->clock, error);
}

/* A thread that cannot be had, most often because it is gone already, is among the time missed. */
static void catch_thread(struct counting *counting, int32_t tid)
{
    struct scope scope = {.tids = &tid,
                          .tid_count = 1,
                          .on_each_cpu = counting->scope.on_each_cpu,
                          .cpus = counting->scope.cpus};
    struct counters caught = {0};
    struct error ignored;

    if (counters_open(&caught, &counting->events, &scope, &ignored) ||
        (counting->is_running && counters_enable(&caught, &scope, &ignored)) ||
        vec_reserve(&counting->counters.list, counting->counters.list.count + caught.list.count)) {
        counters_close(&caught);
        return;
    }
    vec_for_each(counter, &caught.list)
        counting->counters.list.items[counting->counters.list.count++] = *counter;
    vec_free(&caught.list);
}

static void release_thread(struct thread_chase *chase, int32_t tid)
{
    struct counters *counters = &chase->counting->counters;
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

void thread_chase_follow(struct thread_chase *chase)
{
    struct counting *counting = chase->counting;
    bool is_over = counting->was_started && !counting->is_running;
    struct thread_change change;

    while (thread_exits_next_change(counting->exits, &change)) {
        if (!change.is_birth)
            release_thread(chase, change.tid);
        else if (!is_over)
            catch_thread(counting, change.tid);
    }
}

int thread_chase_finish(struct thread_chase *chase, struct counts *pieces, struct error *error)
{
    struct counting *counting = chase->counting;
    struct reading all;
    int result = counter_read(&chase->clock.list.items[0], &all, error);

    if (result)
        return result;
    while (counting->counters.list.count)
        release_thread(chase, counting->counters.list.items[0].tid);
    vec_for_each(piece, &chase->pieces.rows) {
        if (vec_push(&pieces->rows, *piece))
            return error_no_memory(error);
    }

    double missed = all.enabled > chase->time_counted
                        ? 100 * (double)(all.enabled - chase->time_counted) / (double)all.enabled
                        : 0;
    uint64_t tenths = (uint64_t)(missed * 10 + 0.5);

    if (tenths &&
        notices_add(&counting->events.notices,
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
