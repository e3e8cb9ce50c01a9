#include "profiler/perf/counters.h"

#include <unistd.h>

#include "os/threads.h"
#include "profiler/perf/attach.h"
#include "profiler/perf/diagnosis.h"

#define ENABLING_PASSES 3

struct opener {
    struct counters *counters;
    const struct event_list *events;
    const struct scope *scope;
};

int scope_list_processes(const struct scope *scope, number_list *pids)
{
    struct passed_over ignored;

    for (size_t i = 0; i < scope->pid_count; i++)
        if (vec_push(pids, scope->pids[i]))
            return -ENOMEM;
    return scope->query ? process_query_run(scope->query, pids, &ignored) : 0;
}

/* Members follow their leader in the list, so the search goes no further back than the group. */
static int find_leader(const struct opener *opener, const struct counter *member)
{
    const struct event *events = opener->events->events.items;
    unsigned group = events[member->event].group;

    for (size_t i = opener->counters->list.count; group && i-- > 0;) {
        const struct counter *other = &opener->counters->list.items[i];

        if (other->tid != member->tid || events[other->event].group != group)
            break;
        if (!other->is_member && other->cpu == member->cpu &&
            (other->pmu == member->pmu || (member->cpu >= 0 && (!other->pmu || !member->pmu))))
            return other->fd;
    }
    return -1;
}

static int open_counter(struct opener *opener, struct counter counter,
                        const struct perf_event_attr *attr, struct error *error)
{
    struct open_request request = {*attr, counter.tid, counter.cpu, find_leader(opener, &counter)};

    counter.is_member = request.group_fd >= 0;
    counter.reads_group = attr->read_format & PERF_FORMAT_GROUP;
    if (counter.is_member)
        request.attr.disabled = request.attr.enable_on_exec = 0;
    if (opener->scope->cgroup_fd)
        request.tid = TASKS_OF_CGROUP(opener->scope->cgroup_fd);
    counter.fd = open_request(&request);
    if (counter.fd < 0)
        return diagnose_open(&request, counter.fd, error);
    if (vec_push(&opener->counters->list, counter)) {
        perf_syscalls->close(counter.fd);
        return error_no_memory(error);
    }
    return 0;
}

static int open_part(struct opener *opener, uint32_t event, const struct event_part *part,
                     int32_t tid, bool inherit, struct error *error)
{
    const struct scope *scope = opener->scope;
    bool always_on = opener->events->events.items[event].always_on;
    struct counter counter = {.event = event, .tid = tid, .cpu = -1, .pmu = part->pmu};
    struct perf_event_attr attr = part->attr;

    attr.inherit = inherit && !opener->events->events.items[event].not_inherited;
    attr.disabled = !always_on || scope->before_exec;
    attr.enable_on_exec =
        !part->is_standby && (scope->from_exec || (always_on && scope->before_exec));
    counter.is_standby = counter.is_benched = part->is_standby;
    if (!scope->whole_cpus && !scope->on_each_cpu && !part->needs_cpu)
        return open_counter(opener, counter, &attr, error);

    cpus_for_each(cpu, &scope->cpus) {
        if (part->pmu && !cpus_has(&part->pmu->cpus, cpu))
            continue;
        counter.cpu = cpu;
        int result = open_counter(opener, counter, &attr, error);
        if (result)
            return result;
    }
    return 0;
}

/*
 * Before Linux 6.2, software and hardware events are timed apart, and their times differ a little
 * at each context switch. Of the two ways to work it out we take the lower, so that this is not
 * mistaken for multiplexing.
 */
uint64_t counter_enabled_there(uint64_t enabled, uint64_t everywhere, uint64_t there)
{
    if (there >= everywhere)
        return enabled;

    uint64_t elsewhere = everywhere - there;
    uint64_t rest = enabled > elsewhere ? enabled - elsewhere : 0;
    return rest < there ? rest : there;
}

int counters_take(struct counters *counters, struct counters *more)
{
    if (vec_reserve(&counters->list, counters->list.count + more->list.count))
        return -ENOMEM;
    vec_for_each(counter, &more->list)
        counters->list.items[counters->list.count++] = *counter;
    vec_free(&more->list);
    return 0;
}

void counters_close_thread(struct counters *counters, int32_t tid)
{
    size_t kept = 0;

    vec_for_each(counter, &counters->list) {
        if (counter->tid == tid)
            perf_syscalls->close(counter->fd);
        else
            counters->list.items[kept++] = *counter;
    }
    counters->list.count = kept;
}

static int open_events(struct opener *opener, int32_t tid, bool inherit, struct error *error)
{
    for (uint32_t i = 0; i < opener->events->events.count; i++) {
        const struct event *event = &opener->events->events.items[i];

        if (opener->scope->only_not_inherited && !event->not_inherited)
            continue;
        for (size_t j = 0; !event->problem && j < event->parts.count; j++) {
            int result = open_part(opener, i, &event->parts.items[j], tid, inherit, error);

            if (result) {
                counters_close_thread(opener->counters, tid);
                return result;
            }
        }
    }
    return 0;
}

static int open_thread(void *opener, int32_t tid, struct error *error)
{
    return open_events(opener, tid, true, error);
}

static void close_thread(void *opener, int32_t tid)
{
    counters_close_thread(((struct opener *)opener)->counters, tid);
}

/* A thread may be named twice, or belong to a process that is named too. */
static bool is_covered(const struct scope *scope, size_t index)
{
    char text[16];

    for (size_t i = 0; i < index; i++)
        if (scope->tids[i] == scope->tids[index])
            return true;
    for (size_t i = 0; i < scope->pid_count; i++)
        if (!procfs_text(text, sizeof(text), "/proc/%d/task/%d/comm", scope->pids[i],
                         scope->tids[index]))
            return true;
    return false;
}

int counters_open(struct counters *counters, struct event_list *events, const struct scope *scope,
                  struct error *error)
{
    struct opener opener = {counters, events, scope};
    struct attacher attacher = {open_thread, close_thread, &opener};
    int result = 0;

    if (scope->obstacle)
        return error_set(error, EACCES,
                         "the command %s, so the kernel would drop its counters as it "
                         "starts; put sudo before pmcprof instead, or measure a plain copy of it",
                         scope->obstacle);
    if (scope->notices && notices_add_all(&events->notices, scope->notices))
        return error_no_memory(error);
    if (scope->whole_cpus)
        return open_events(&opener, -1, false, error);
    if (scope->pid_count)
        result = attach_processes(&attacher, scope->pids, scope->pid_count, scope->query,
                                  &events->notices, error);
    for (size_t i = 0; !result && i < scope->tid_count; i++)
        if (!is_covered(scope, i))
            result = open_events(&opener, scope->tids[i], scope->tids_inherit, error);
    if (result)
        counters_close(counters);
    return result;
}

static int switch_all(const struct counters *counters, bool on, struct error *error)
{
    unsigned long request = on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;

    vec_for_each(counter, &counters->list) {
        int result = counter->is_member || (on && counter->is_benched)
                         ? 0
                         : perf_syscalls->control(counter->fd, request, 0);

        if (result < 0)
            return error_set(error, -result,
                             "the kernel refuses to %s a counter (%s); 'pmcprof "
                             "doctor' tries each step",
                             on ? "start" : "stop", strerror(-result));
    }
    return 0;
}

/*
 * A thread that is born just as its creator's counters are enabled can inherit them disabled, and
 * pass that on to its own children. So we wait for clones in progress and enable again. A program
 * that counts its own threads skips the wait, which would be counted too.
 */
int counters_enable(const struct counters *counters, const struct scope *scope, struct error *error)
{
    const int32_t *pids = scope->before_exec ? scope->tids : scope->pids;
    size_t count = scope->before_exec ? scope->tid_count : scope->pid_count;
    int passes = count && !scope->whole_cpus && pids[0] != getpid() ? ENABLING_PASSES : 1;
    int result = 0;

    for (int pass = 0; !scope->from_exec && !result && pass < passes; pass++) {
        if (pass)
            threads_await_clones(pids, count);
        result = switch_all(counters, true, error);
    }
    return result;
}

int counters_disable(const struct counters *counters, struct error *error)
{
    return switch_all(counters, false, error);
}

void counters_bench(struct counters *counters, const struct event_list *events, bool uses_standby)
{
    vec_for_each(counter, &counters->list) {
        const struct event *event = &events->events.items[counter->event];

        counter->is_benched = event_has_standby(event) && counter->is_standby != uses_standby;
        if (counter->is_benched)
            perf_syscalls->control(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
    }
}

int counter_read(const struct counter *counter, struct reading *reading, struct error *error)
{
    uint64_t words[3 + 3 * GROUP_READ_MAX] = {0};
    int size = perf_syscalls->read(counter->fd, words, sizeof(words));

    if (size < 0)
        return error_set(error, -size,
                         "cannot read a counter (%s); 'pmcprof doctor' tries each step",
                         strerror(-size));
    if ((size_t)size < 3 * sizeof(words[0]))
        return error_set(error, EIO, "a counter lost its place on the PMU; stop other profilers");
    /* A group gives its size and the times, then a value, an id and the losses for each member. */
    if (counter->reads_group)
        *reading =
            (struct reading){words[3], words[1], words[2],
                             size > (int)((3 + 2 * words[0]) * sizeof(words[0])) ? words[5] : 0};
    else
        *reading = (struct reading){words[0], words[1], words[2], words[3]};
    return 0;
}

void counters_close(struct counters *counters)
{
    /* Members first: closing a leader would set them running on their own. */
    while (counters->list.count)
        perf_syscalls->close(counters->list.items[--counters->list.count].fd);
    vec_free(&counters->list);
}
