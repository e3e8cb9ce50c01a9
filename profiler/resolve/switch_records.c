#include "profiler/resolve/switch_records.h"

#include "profiler/resolve/wakers.h"

static int pass_wait(struct resolver *resolver, struct sampled_thread *thread, uint64_t time,
                     struct error *error)
{
    if (thread->wait_state == WAIT_NONE || resolver->waits.event == NO_ID || resolver->is_paused ||
        thread->tid <= 0 ||
        (thread->wait_state == WAIT_UNKNOWN && !resolver->options.sees_every_switch))
        return 0;

    /* An interrupt has no thread of its own, so its label stands under the thread that it woke. */
    struct sampled_thread *waker = thread->waker.frames.count || thread->waker.label == LABEL_EXIT
                                       ? process_table_find(&resolver->processes, thread->waker.tid)
                                       : NULL;
    waker = waker ? waker : thread;
    if (resolver_enter_thread(resolver, thread) == NO_ID ||
        resolver_enter_thread(resolver, waker) == NO_ID)
        return error_no_memory(error);
    return waits_pass(&resolver->waits, thread, since_start(resolver, time), waker->catalog_id,
                      error);
}

int switch_end_sampled_wait(struct resolver *resolver, struct sampled_thread *thread,
                            const struct record *record, struct error *error)
{
    uint64_t runnable_time =
        record->kind == RECORD_SWITCH ? record->context_switch.runnable_time : 0;
    int result = pass_wait(resolver, thread, record->time, error);

    thread->wait_state = WAIT_NONE;
    if (result < 0 || !runnable_time)
        return result;
    if (resolver_enter_thread(resolver, thread) == NO_ID)
        return error_no_memory(error);
    return waits_pass_runnable(&resolver->waits, thread, since_start(resolver, record->time),
                               runnable_time, error);
}

int switch_handle(struct resolver *resolver, const struct record *record, struct error *error)
{
    struct sampled_thread *thread = process_table_find(&resolver->processes, record->tid);

    if (!thread)
        return 0;
    if (resolver->waits.are_sampled)
        return switch_end_sampled_wait(resolver, thread, record, error);
    if (record->context_switch.out && thread->switched_in)
        waits_note_run(&resolver->waits, thread, record->time - thread->switched_in);
    thread->switched_in = record->context_switch.out ? 0 : record->time;
    if (record->context_switch.out && thread->wait_state == WAIT_OPEN) {
        /* The thread ran on after the sample, while the kernel copied its stack. */
        thread->wait.time = since_start(resolver, record->time);
        thread->wait.preempted = record->context_switch.preempted;
        return 0;
    }

    if (resolver->waits.blocking_event != NO_ID)
        waker_note_running(&resolver->builder, thread);

    int result = record->context_switch.out ? 0 : pass_wait(resolver, thread, record->time, error);
    thread->waker.frames.count = 0;
    thread->waker.label = LABEL_NOT_WOKEN;
    thread->wait_state = WAIT_NONE;
    return result;
}

int switch_pass_all_waits(struct resolver *resolver, uint64_t time, struct error *error)
{
    int result = 0;

    vec_for_each(slot, &resolver->processes.threads)
        if (result == 0 && *slot && !(*slot)->exited)
            result = pass_wait(resolver, *slot, time, error);
    return result;
}
