#include "profiler/capture/starvation.h"

#include "internal/clock.h"
#include "notice/sampling.h"
#include "os/descendants.h"
#include "os/status.h"

#define MOST_THREADS 64 /* a look must not keep the recorder from its samples */
#define FEW_TURNS 2
#define SHORTEST_JUDGED (50 * NS_PER_MS)
#define FEWEST_READY_LOOKS 4 /* fewer may meet a sleeper's moments of work by chance */

static bool has_few_threads(int32_t pid)
{
    struct task_status status;

    return task_status_read(pid, &status) || status.threads <= MOST_THREADS;
}

/* Returns false if they are too many, or memory runs out. */
static bool list_threads(const struct scope *scope, struct threads *threads)
{
    struct descendants family = {0};
    const int32_t *pids = scope->pids;
    size_t count = scope->pid_count;

    if (scope->before_exec) {
        if (!has_few_threads(scope->tids[0]))
            return false;
        descendants_list(scope->tids[0], &family);
        pids = family.pids;
        count = family.count;
    }
    if (count > MOST_THREADS || threads_list(pids, count, threads))
        return false;
    /* /proc has a directory for every thread's id, though it lists only those of processes. */
    for (size_t i = 0; !scope->before_exec && i < scope->tid_count; i++)
        if (vec_push(&threads->list, (struct thread){scope->tids[i], scope->tids[i]}))
            return false;
    return threads->list.count <= MOST_THREADS;
}

void starvation_look(struct starvation *starvation)
{
    struct readiness look = {.time = monotonic_ns()};
    struct threads threads = {0};

    if (starvation->has_given_up || !list_threads(starvation->scope, &threads)) {
        starvation->has_given_up = true;
        threads.list.count = 0;
    }
    vec_for_each(thread, &threads.list) {
        struct thread_schedule schedule;
        struct thread_stat stat;

        thread_schedule_read(*thread, &schedule);
        thread_stat_read(*thread, &stat);
        look.sum.runnable_time += schedule.runnable_time;
        look.sum.slices += schedule.slices;
        look.is_ready |= stat.state == 'R';
    }
    vec_free(&threads.list);

    const struct readiness *before = &starvation->latest;
    if (look.is_ready) {
        starvation->ready_looks++;
        starvation->ready_time += look.time - before->time;
    }
    /* The scheduler adds a wait to its total only when the thread gets its turn. */
    if (look.is_ready && before->is_ready && look.sum.slices &&
        look.sum.slices - before->sum.slices <= FEW_TURNS)
        starvation->queued_time += look.time - before->time;
    starvation->latest = look;
}

static void start_anew(struct starvation *starvation)
{
    starvation->first = starvation->latest;
    starvation->ready_looks = starvation->ready_time = starvation->queued_time = 0;
}

void starvation_begin(struct starvation *starvation, const struct scope *scope)
{
    *starvation = (struct starvation){.scope = scope};
    starvation_look(starvation);
    start_anew(starvation);
}

/* No core runs slower than a cycle in 10 ns, so the same test serves for cycles. */
static bool hardly_ran(const struct catalog *catalog, uint64_t duration)
{
    vec_for_each(event, &catalog->events) {
        const struct event_totals *totals = &event->totals;
        const char *unit = catalog_text(catalog, event->unit);

        if (totals->has_counted && !event->is_off_cpu &&
            (strcmp(unit, "nanoseconds") == 0 || strcmp(unit, "cycles") == 0))
            return totals->counted < duration / 10 &&
                   totals->times.enabled + totals->times.uncovered < duration / 10;
    }
    return false;
}

static bool was_mostly_ready(const struct starvation *starvation, uint64_t span)
{
    const struct readiness *first = &starvation->first, *last = &starvation->latest;
    uint64_t half = span / 2;

    /* The two may overlap, but only where a thread did wait that long. */
    if (last->sum.runnable_time + starvation->queued_time >= first->sum.runnable_time + half)
        return true;
    return starvation->ready_looks >= FEWEST_READY_LOOKS && starvation->ready_time >= half;
}

int starvation_report(struct starvation *starvation, uint64_t duration, uint64_t end_time,
                      struct catalog *catalog)
{
    uint64_t span = end_time > starvation->first.time ? end_time - starvation->first.time : 0;

    starvation_look(starvation);

    /* The looks cannot tell what happened during a delay or a pause from the rest. */
    uint64_t sampled = duration - catalog->paused;
    bool is_starved = span >= SHORTEST_JUDGED && sampled >= span - span / 4 &&
                      hardly_ran(catalog, sampled) && was_mostly_ready(starvation, span);

    start_anew(starvation);
    return is_starved ? notices_add(&catalog->notices, NOTICE(notice_starved, .subject = NULL)) : 0;
}
