/* The public interface in pmcprof.h. */
#include <sys/syscall.h>
#include <unistd.h>

#include "profiler/count/counting.h"

/* The sizes of the first release, which every caller's structures have at least. */
#define SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)NULL)->field))
#define OPTIONS_SIZE_MIN SIZE_THROUGH(struct pmc_options, id)
#define COUNT_SIZE_MIN SIZE_THROUGH(struct pmc_count, status)

/* Through the last field. The padding after it may be a field of a later version, which needs 0. */
#define COUNT_SIZE SIZE_THROUGH(struct pmc_count, status)

struct pmc_counters {
    struct counting counting;
    int32_t task;
    struct counts totals;
    struct counts baseline; /* the totals at the last reset, since the kernel cannot reset times */
    struct verdict *verdicts;
};

static _Thread_local struct error last_error;

const char *pmc_error(void)
{
    return last_error.message;
}

static int check_options(const struct pmc_options *options)
{
    if (options->size < OPTIONS_SIZE_MIN)
        return error_set(&last_error, EINVAL,
                         "the options' size is too small; set it to "
                         "sizeof(struct pmc_options)");
    for (size_t i = sizeof(*options); i < options->size; i++)
        if (((const uint8_t *)options)[i])
            return error_set(&last_error, E2BIG,
                             "the options use a field that libpmcprof " PMCPROF_VERSION
                             " lacks; install a later one");
    if ((unsigned)options->target > PMC_CPU || options->id < 0)
        return error_set(&last_error, EINVAL,
                         "the target must be PMC_THREAD, PMC_PROCESS or PMC_CPU, "
                         "with an id of 0 or more");
    return 0;
}

static int choose_scope(const struct pmc_options *options, int32_t *task, struct scope *scope)
{
    char cpu[16];

    *scope = (struct scope){.pids = task, .tids = task, .whole_cpus = options->target == PMC_CPU};
    *task = options->id;
    if (options->target == PMC_THREAD) {
        scope->tid_count = 1;
        *task = *task ? *task : (int32_t)syscall(SYS_gettid);
    } else if (options->target == PMC_PROCESS) {
        scope->pid_count = 1;
        *task = *task ? *task : getpid();
    }
    snprintf(cpu, sizeof(cpu), "%d", options->id);
    return cpus_choose(scope->whole_cpus ? cpu : NULL, &scope->cpus, &last_error);
}

static int open_counters(struct pmc_counters *counters, const char *events,
                         const struct pmc_options *options)
{
    struct counting *counting = &counters->counting;
    struct event_list list = {0};
    struct scope scope;
    int result = check_options(options);

    if (!result)
        result = choose_scope(options, &counters->task, &scope);
    if (!result)
        result = event_list_parse(&list, events, &last_error);
    *counting = counting_of(&list, (struct counting_split){0});
    if (!result)
        result = counting_open(counting, &scope, &last_error);
    if (result)
        return result;
    counters->verdicts = calloc(counting->asked_count, sizeof(*counters->verdicts));
    return counters->verdicts ? 0 : error_no_memory(&last_error);
}

int pmc_open(const char *events, const struct pmc_options *options, struct pmc_counters **counters)
{
    static const struct pmc_options defaults = {.size = sizeof(defaults)};

    if (counters)
        *counters = NULL;
    if (!events || !counters)
        return error_set(&last_error, EINVAL,
                         "pmc_open needs a list of events and a place for the handle");

    struct pmc_counters *opened = calloc(1, sizeof(*opened));
    int result = opened ? open_counters(opened, events, options ? options : &defaults)
                        : error_no_memory(&last_error);
    if (result)
        pmc_close(opened);
    else
        *counters = opened;
    return result;
}

static int no_handle(void)
{
    return error_set(&last_error, EINVAL, "the handle is NULL; check the result of pmc_open");
}

int pmc_start(struct pmc_counters *counters)
{
    return counters ? counting_start(&counters->counting, &last_error) : no_handle();
}

int pmc_stop(struct pmc_counters *counters)
{
    return counters ? counting_stop(&counters->counting, &last_error) : no_handle();
}

int pmc_reset(struct pmc_counters *counters)
{
    if (!counters)
        return no_handle();
    counters->counting.was_started = counters->counting.is_running;
    return counting_read(&counters->counting, &counters->baseline, &last_error);
}

static struct pmc_count describe(struct pmc_counters *counters, size_t index)
{
    struct verdict *verdict = &counters->verdicts[index];
    struct count count = counters->totals.rows.items[index];

    if (counters->baseline.rows.count)
        reading_subtract(&count.reading, &counters->baseline.rows.items[index].reading);
    counting_judge(&counters->counting, &count, verdict);
    return (struct pmc_count){
        .value = verdict->value,
        .raw = count.reading.value,
        .time_enabled = count.reading.enabled,
        .time_running = count.reading.running,
        .event = counters->counting.events.events.items[index].name,
        .reason = verdict->reason.message,
        .status = verdict->status,
    };
}

int pmc_read(struct pmc_counters *counters, struct pmc_count *counts, size_t capacity,
             size_t count_size)
{
    if (!counters)
        return no_handle();
    if (capacity && (!counts || count_size < COUNT_SIZE_MIN))
        return error_set(&last_error, EINVAL,
                         "there is no room for a count; pass an array and "
                         "sizeof(struct pmc_count)");

    int result = counting_read(&counters->counting, &counters->totals, &last_error);
    if (result)
        return result;
    for (size_t i = 0; i < capacity && i < counters->totals.rows.count; i++) {
        struct pmc_count count = describe(counters, i);
        uint8_t *slot = (uint8_t *)counts + i * count_size;

        memset(slot, 0, count_size);
        memcpy(slot, &count, count_size < COUNT_SIZE ? count_size : COUNT_SIZE);
    }
    return (int)counters->totals.rows.count;
}

void pmc_close(struct pmc_counters *counters)
{
    if (!counters)
        return;
    counting_free(&counters->counting);
    vec_free(&counters->totals.rows);
    vec_free(&counters->baseline.rows);
    free(counters->verdicts);
    free(counters);
}
