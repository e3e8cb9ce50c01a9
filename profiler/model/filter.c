#include "profiler/model/filter.h"

#include "internal/buffer.h"
#include "internal/clock.h"

#define KERNEL_NAME_BYTES 15
#define MAX_THREADS_LISTED 12

static bool list_passes(const number_list *list, int32_t number)
{
    vec_for_each(wanted, list)
        if (*wanted == number)
            return true;
    return !list->count;
}

/* The kernel cuts a thread's name short, and the user may well give all of it. */
static bool name_passes(const struct sample_filter *filter, const char *name)
{
    vec_for_each(wanted, &filter->thread_names)
        if (strcmp(*wanted, name) == 0 ||
            (strlen(name) == KERNEL_NAME_BYTES && strncmp(*wanted, name, KERNEL_NAME_BYTES) == 0))
            return true;
    return !filter->thread_names.count;
}

static bool thread_passes(const struct sample_filter *filter, const struct catalog *catalog,
                          const struct thread_info *thread)
{
    return list_passes(&filter->pids, thread->pid) && list_passes(&filter->tids, thread->tid) &&
           name_passes(filter, catalog_text(catalog, thread->name));
}

static bool narrows_threads(const struct sample_filter *filter)
{
    return filter->thread_names.count || filter->pids.count || filter->tids.count;
}

bool sample_filter_is_set(const struct sample_filter *filter)
{
    return narrows_threads(filter) || filter->cpus.count || filter->from || filter->to;
}

uint64_t sample_last_time(const struct catalog *catalog, const struct sample *sample)
{
    uint64_t last;

    if (!catalog->events.items[sample->event].is_off_cpu || !sample->period)
        return sample->time;
    return __builtin_add_overflow(sample->time, sample->period - 1, &last) ? UINT64_MAX : last;
}

bool sample_filter_apply(const struct sample_filter *filter, const struct catalog *catalog,
                         struct sample *sample)
{
    if (sample_last_time(catalog, sample) < filter->from ||
        (filter->to && sample->time >= filter->to) || !list_passes(&filter->cpus, sample->cpu) ||
        !thread_passes(filter, catalog, &catalog->threads.items[sample->thread]))
        return false;
    if (sample->time < filter->from) {
        sample->period -= filter->from - sample->time;
        sample->time = filter->from;
    }
    if (filter->to && sample_last_time(catalog, sample) >= filter->to)
        sample->period = filter->to - sample->time;
    return true;
}

void sample_filter_free(struct sample_filter *filter)
{
    vec_free(&filter->thread_names);
    vec_free(&filter->pids);
    vec_free(&filter->tids);
    vec_free(&filter->cpus);
}

void sample_extent_add(struct sample_extent *extent, const struct catalog *catalog,
                       const struct sample *sample)
{
    uint64_t last_time = sample_last_time(catalog, sample);
    bool is_first = !extent->samples++;

    if (is_first || sample->time < extent->first_time)
        extent->first_time = sample->time;
    if (is_first || last_time > extent->last_time)
        extent->last_time = last_time;
    if (is_first || sample->cpu < extent->lowest_cpu)
        extent->lowest_cpu = sample->cpu;
    if (is_first || sample->cpu > extent->highest_cpu)
        extent->highest_cpu = sample->cpu;
}

static int list_threads(const struct catalog *catalog, struct error *error)
{
    struct buffer list = {0};

    for (size_t i = 0; i < catalog->threads.count && i < MAX_THREADS_LISTED; i++) {
        const struct thread_info *thread = &catalog->threads.items[i];

        buffer_printf(&list, "%s%.24s (pid %d, tid %d)", i ? ", " : "",
                      catalog_text(catalog, thread->name), thread->pid, thread->tid);
    }
    if (catalog->threads.count > MAX_THREADS_LISTED)
        buffer_printf(&list, " and %zu more, which --by thread lists",
                      catalog->threads.count - MAX_THREADS_LISTED);
    error_describe(error, "no thread matches --comm, --pid or --tid; the recording has %s",
                   buffer_text(&list));
    buffer_free(&list);
    return -ENOENT;
}

int sample_filter_explain(const struct sample_filter *filter, const struct catalog *catalog,
                          const struct sample_extent *extent, struct error *error)
{
    double first = (double)extent->first_time / (double)NS_PER_SECOND;
    double last = (double)extent->last_time / (double)NS_PER_SECOND;
    bool has_thread = false;

    vec_for_each(thread, &catalog->threads)
        has_thread |= thread_passes(filter, catalog, thread);
    if (!has_thread)
        return list_threads(catalog, error);
    if (filter->from > extent->last_time || (filter->to && filter->to <= extent->first_time))
        return error_set(error, ENOENT,
                         "no sample matches --time; the samples lie from %.3f to %.3f seconds",
                         first, last);
    if (filter->cpus.count && extent->highest_cpu < 0)
        return error_set(error, ENOENT,
                         "no sample matches --cpu: the recording does not say where each was "
                         "taken (perf record needs --sample-cpu)");
    if (filter->cpus.count)
        return error_set(error, ENOENT,
                         "no sample matches --cpu and the other filters; the samples lie on CPUs "
                         "%d to %d, which --by cpu lists, from %.3f to %.3f seconds",
                         extent->lowest_cpu, extent->highest_cpu, first, last);
    return error_set(error, ENOENT,
                     "no sample matches all the filters; the samples lie from %.3f to %.3f "
                     "seconds, and --by thread lists their threads",
                     first, last);
}
