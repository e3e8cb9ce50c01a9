#include "profiler/capture/left_out.h"

#include <unistd.h>

#include "internal/buffer.h"
#include "internal/clock.h"
#include "notice/sampling.h"
#include "os/descendants.h"

/* They count as busy from this share of one CPU on, and from this time, which is two ticks. */
#define BUSY_ONE_IN 50
#define BUSY_TIME (20 * NS_PER_MS)
#define MOST_PIDS_NAMED 16

static bool is_known(const struct left_out *left_out, const struct target_spec *spec, int32_t pid)
{
    vec_for_each(attached, &spec->pids)
        if (*attached == pid)
            return true;
    vec_for_each(child, &left_out->children)
        if (child->pid == pid)
            return true;
    return pid == getpid();
}

int left_out_find(struct left_out *left_out, const struct target_spec *spec)
{
    struct descendants below;

    vec_for_each(pid, &spec->pids) {
        descendants_list(*pid, &below);
        for (size_t i = 0; i < below.count; i++) {
            uint64_t time = process_cpu_time(below.pids[i]);

            if (!is_known(left_out, spec, below.pids[i]) &&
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
    return result;
}

void left_out_free(struct left_out *left_out)
{
    vec_free(&left_out->children);
}
