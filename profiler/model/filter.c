#include "profiler/model/filter.h"

#include "internal/buffer.h"
#include "internal/clock.h"
#include "internal/twins.h"
#include "profiler/analysis/call_tree.h"

#define KERNEL_NAME_BYTES 15
#define MAX_THREADS_LISTED 12

enum {
    MATCHES_FOCUS = 1,
    MATCHES_IGNORE = 2,
};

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

int stack_pattern_compile(struct stack_pattern *pattern, const char *option, const char *source,
                          struct error *error)
{
    char reason[128];

    if (pattern->source)
        return error_set(error, EINVAL, "%s is given twice; join the two as '%s|%s'", option,
                         pattern->source, source);

    int problem = regcomp(&pattern->regex, source, REG_EXTENDED);
    if (!problem) {
        pattern->source = source;
        return 0;
    }
    regerror(problem, &pattern->regex, reason, sizeof(reason));
    return error_set(error, EINVAL,
                     "%s '%s' is not a regular expression (%s); put a backslash before any of "
                     "( ) [ { * + ? that is meant literally",
                     option, source, reason);
}

bool stack_filter_is_set(const struct stack_filter *filter)
{
    return filter && (filter->focus.source || filter->ignore.source);
}

void stack_filter_free(struct stack_filter *filter)
{
    if (filter->focus.source)
        regfree(&filter->focus.regex);
    if (filter->ignore.source)
        regfree(&filter->ignore.regex);
    *filter = (struct stack_filter){0};
}

static bool regex_matches(const char *name, const void *regex)
{
    return regexec(regex, name, 0, NULL, 0) == 0;
}

/* A name copied from a report, such as "f(char*)", finds itself whatever it means as a pattern. */
static bool pattern_matches(const struct stack_pattern *pattern, const char *name)
{
    return pattern->source &&
           (strstr(name, pattern->source) || regex_matches(name, &pattern->regex) ||
            twins_any(name, regex_matches, &pattern->regex));
}

static uint8_t match_function(const struct stack_filter *filter, const char *name)
{
    return (pattern_matches(&filter->focus, name) ? MATCHES_FOCUS : 0) |
           (pattern_matches(&filter->ignore, name) ? MATCHES_IGNORE : 0);
}

/* Only a pattern that spells a marker out means it: "lock" is not after [blocked]. */
static bool pattern_names(const struct stack_pattern *pattern, const char *marker)
{
    char word[16];

    snprintf(word, sizeof(word), "%.*s", (int)strlen(marker) - 2, marker + 1);
    return pattern_matches(pattern, marker) && strstr(pattern->source, word);
}

static uint8_t match_marker(const struct stack_filter *filter, const char *marker)
{
    return (pattern_names(&filter->focus, marker) ? MATCHES_FOCUS : 0) |
           (pattern_names(&filter->ignore, marker) ? MATCHES_IGNORE : 0);
}

static void match_stacks(uint8_t *by_stack, const uint8_t *by_function,
                         const struct catalog *catalog, bool with_inlines)
{
    for (size_t i = 0; i < catalog->stacks.count; i++) {
        const struct stack_node *node = &catalog->stacks.items[i];
        const struct location *location = &catalog->locations.items[node->location];

        by_stack[i] = by_function[location->function];
        if (node->parent != NO_ID)
            by_stack[i] |= by_stack[node->parent];
        for (uint32_t j = 0; with_inlines && j < location->source_frame_count; j++)
            by_stack[i] |=
                by_function[catalog->source_frames.items[location->first_source_frame + j]
                                .function];
    }
}

int stack_verdicts_init(struct stack_verdicts *verdicts, const struct stack_filter *filter,
                        const struct catalog *catalog, bool with_inlines)
{
    *verdicts = (struct stack_verdicts){0};
    if (!stack_filter_is_set(filter))
        return 0;

    uint8_t *by_function = calloc(catalog->functions.count + 1, 1);
    uint8_t *by_stack = calloc(catalog->stacks.count + 1, 1);
    if (!by_function || !by_stack) {
        free(by_function);
        free(by_stack);
        return -ENOMEM;
    }
    for (size_t i = 0; i < catalog->functions.count; i++)
        by_function[i] =
            match_function(filter, catalog_text(catalog, catalog->functions.items[i].name));
    match_stacks(by_stack, by_function, catalog, with_inlines);
    free(by_function);

    *verdicts = (struct stack_verdicts){
        .required = filter->focus.source ? MATCHES_FOCUS : 0,
        .matches = by_stack,
        .truncated = match_marker(filter, MARKER_TRUNCATED),
        .blocked = match_marker(filter, MARKER_BLOCKED),
        .preempted = match_marker(filter, MARKER_PREEMPTED),
    };
    return 0;
}

bool stack_verdicts_pass(const struct stack_verdicts *verdicts, const struct catalog *catalog,
                         const struct sample *sample)
{
    if (!verdicts->matches)
        return true;

    uint8_t matches = verdicts->matches[sample->stack];
    if (sample_is_truncated(sample))
        matches |= verdicts->truncated;
    if (catalog->events.items[sample->event].is_off_cpu)
        matches |= sample->preempted ? verdicts->preempted : verdicts->blocked;
    return matches == verdicts->required;
}

bool stack_verdicts_ignore_any(const struct stack_verdicts *verdicts, const struct catalog *catalog)
{
    uint8_t matches = verdicts->truncated | verdicts->blocked | verdicts->preempted;

    for (size_t i = 0; verdicts->matches && i < catalog->stacks.count; i++)
        matches |= verdicts->matches[i];
    return matches & MATCHES_IGNORE;
}

void stack_verdicts_free(struct stack_verdicts *verdicts)
{
    free(verdicts->matches);
    verdicts->matches = NULL;
}
