#include "profiler/capture/left_out.h"

#include <unistd.h>

#include "internal/buffer.h"
#include "internal/clock.h"
#include "notice/sampling.h"
#include "notice/targets.h"
#include "os/descendants.h"

/* They count as busy from this share of one CPU on, and from this time, which is two ticks. */
#define BUSY_ONE_IN 50
#define BUSY_TIME (20 * NS_PER_MS)
#define MOST_PIDS_NAMED 16

static bool is_known(const struct left_out *left_out, int32_t pid)
{
    for (size_t i = 0; i < left_out->scope->pid_count; i++)
        if (left_out->scope->pids[i] == pid)
            return true;
    vec_for_each(child, &left_out->children)
        if (child->pid == pid)
            return true;
    return pid == getpid();
}

int left_out_find(struct left_out *left_out, const struct scope *scope)
{
    struct descendants below;

    left_out->scope = scope;
    if (scope->whole_cpus || (scope->query && scope->query->with_descendants))
        return 0;
    for (size_t parent = 0; parent < scope->pid_count; parent++) {
        descendants_list(scope->pids[parent], &below);
        for (size_t i = 0; i < below.count; i++) {
            uint64_t time = process_cpu_time(below.pids[i]);

            if (!is_known(left_out, below.pids[i]) &&
                vec_push(&left_out->children, (struct left_out_child){below.pids[i], time, time}))
                return -ENOMEM;
        }
    }
    return 0;
}

void left_out_update(struct left_out *left_out)
{
    vec_for_each(child, &left_out->children) {
        uint64_t time = child->pid ? process_cpu_time(child->pid) : 0;

        /* Once it has exited, its id may go to another process. */
        if (time < child->cpu_latest)
            child->pid = 0;
        else
            child->cpu_latest = time;
    }
}

/* Processes that the query finds now, and that do not descend from an attached one. */
static int report_latecomers(const struct scope *scope, struct notices *notices)
{
    if (!scope || scope->whole_cpus || !scope->query || !process_query_has_conditions(scope->query))
        return 0;

    struct process_query family = {.with_descendants = true, .observer = scope->query->observer};
    struct scope followed = {.pids = scope->pids, .pid_count = scope->pid_count, .query = &family};
    struct passed_over ignored;
    number_list pids = {0};
    int result = scope_list_processes(&followed, &pids);
    size_t known = pids.count;

    if (result == 0)
        result = process_query_run(scope->query, &pids, &ignored);
    if (result == 0 && pids.count > known)
        result = notices_add(notices,
                             NOTICE(notice_latecomers_left_out,
                                    .detail = scope->query->cgroup ? "-a sees" : "-G and -a see",
                                    .figures = {pids.count - known}));
    vec_free(&pids);
    return result;
}

int left_out_report(struct left_out *left_out, uint64_t duration, struct notices *notices)
{
    struct buffer pids = {0};
    uint64_t used = 0, busy_count = 0;
    int result = 0;

    left_out_update(left_out);
    vec_for_each(child, &left_out->children) {
        if (child->cpu_latest == child->cpu_at_start)
            continue;
        used += child->cpu_latest - child->cpu_at_start;
        child->cpu_at_start = child->cpu_latest;
        if (busy_count++ < MOST_PIDS_NAMED && child->pid)
            buffer_printf(&pids, "%s%d", pids.size ? "," : "", child->pid);
    }
    if (used >= BUSY_TIME && used >= duration / BUSY_ONE_IN)
        result = notices_add(notices, NOTICE(notice_children_left_out,
                                             .detail = pids.size ? buffer_text(&pids) : "PID,PID",
                                             .figures = {busy_count, used / NS_PER_MS}));
    buffer_free(&pids);
    return result ? result : report_latecomers(left_out->scope, notices);
}

void left_out_free(struct left_out *left_out)
{
    vec_free(&left_out->children);
}
