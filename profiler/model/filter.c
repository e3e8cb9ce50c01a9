#include "profiler/model/filter.h"

#include <fnmatch.h>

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

int compile_regex(regex_t *regex, const char *option, const char *source, struct error *error)
{
    int problem = regcomp(regex, source, REG_EXTENDED);
    char reason[128];

    if (!problem)
        return 0;
    regerror(problem, regex, reason, sizeof(reason));
    return error_set(error, EINVAL,
                     "%s '%s' is not a regular expression (%s); put a backslash before any of "
                     "( ) [ { * + ? that is meant literally",
                     option, source, reason);
}

/* Names such as "g++" and "(sd-pam)" must not be taken for regular expressions. */
static bool is_meant_as_regex(const char *source)
{
    return strpbrk(source, "^$|") || strstr(source, ".*") || strstr(source, ".+");
}

int name_patterns_add(name_patterns *patterns, const char *option, const char *source,
                      struct error *error)
{
    if (vec_push(patterns, (struct name_pattern){.source = source}))
        return error_no_memory(error);
    if (!is_meant_as_regex(source))
        return 0;

    regex_t *regex = malloc(sizeof(*regex));
    int result = regex ? compile_regex(regex, option, source, error) : error_no_memory(error);
    if (result)
        free(regex);
    else
        patterns->items[patterns->count - 1].regex = regex;
    return result;
}

static void free_patterns(name_patterns *patterns)
{
    vec_for_each(pattern, patterns) {
        if (pattern->regex)
            regfree(pattern->regex);
        free(pattern->regex);
    }
    vec_free(patterns);
}

/* The kernel cuts a thread's name short, and the user may well give all of it. */
static bool any_matches(const name_patterns *patterns, const char *name)
{
    size_t compared = strlen(name) == KERNEL_NAME_BYTES ? KERNEL_NAME_BYTES : NAME_MAX_BYTES;

    vec_for_each(pattern, patterns)
        if (strncmp(pattern->source, name, compared) == 0 ||
            (pattern->regex ? regexec(pattern->regex, name, 0, NULL, 0)
                            : fnmatch(pattern->source, name, 0)) == 0)
            return true;
    return false;
}

bool sample_filter_passes_thread(const struct sample_filter *filter, const struct catalog *catalog,
                                 const struct thread_info *thread)
{
    const char *name = catalog_text(catalog, thread->name);

    return list_passes(&filter->pids, thread->pid) && list_passes(&filter->tids, thread->tid) &&
           (!filter->thread_names.count || any_matches(&filter->thread_names, name)) &&
           !any_matches(&filter->excluded_names, name);
}

bool sample_filter_selects_threads(const struct sample_filter *filter)
{
    return filter->thread_names.count || filter->pids.count || filter->tids.count;
}

bool sample_filter_is_set(const struct sample_filter *filter)
{
    return sample_filter_selects_threads(filter) || filter->excluded_names.count ||
           filter->cpus.count || filter->from || filter->to;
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
        (filter->to && sample->time >= filter->to) || !list_passes(&filter->cpus, sample->cpu))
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
    free_patterns(&filter->thread_names);
    free_patterns(&filter->excluded_names);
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
    error_describe(error,
                   "no thread matches --comm, --not-comm, --pid or --tid; the recording has %s",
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
        has_thread |= sample_filter_passes_thread(filter, catalog, thread);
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
