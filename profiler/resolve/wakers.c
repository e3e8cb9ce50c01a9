#include "profiler/resolve/wakers.h"

static size_t count_kernel_frames(const struct stack_builder *builder)
{
    size_t count = 0;

    while (count < builder->frames.count &&
           module_kind(builder->frames.items[count].module) == MODULE_KERNEL)
        count++;
    return count;
}

static const char *name_of(struct stack_builder *builder, const struct frame *frame)
{
    uint32_t id = namer_locate(builder->namer, frame->module, frame->address);

    return id == NO_ID ? ""
                       : catalog_function_name(builder->catalog,
                                               builder->catalog->locations.items[id].function);
}

/* The innermost frame that tells decides: those far out belong to whatever was interrupted. */
static enum wait_label label_interrupt(struct stack_builder *builder)
{
    static const struct {
        const char *part; /* of a kernel function's name */
        enum wait_label label;
    } signs[] = {
        {"hrtimer", LABEL_TIMER},        {"process_timeout", LABEL_TIMER},
        {"call_timer_fn", LABEL_TIMER},  {"net_rx", LABEL_NETWORK},
        {"tcp_", LABEL_NETWORK},         {"udp_", LABEL_NETWORK},
        {"bio_endio", LABEL_DISK},       {"blk_", LABEL_DISK},
        {"handle_irq", LABEL_INTERRUPT}, {"softirq", LABEL_INTERRUPT},
        {"sysvec", LABEL_INTERRUPT},
    };

    for (size_t i = 0, count = count_kernel_frames(builder); i < count; i++)
        for (size_t sign = 0; sign < ARRAY_COUNT(signs); sign++)
            if (strstr(name_of(builder, &builder->frames.items[i]), signs[sign].part))
                return signs[sign].label;
    return LABEL_INTERRUPT;
}

int waker_note(struct waker *waker, struct stack_builder *builder,
               const struct sampled_thread *thread, const struct sample *sample, bool in_interrupt)
{
    /* Nothing is known of the code of a process outside the target, nor of when it changes. */
    bool is_outside = !address_space_count(&thread->process->space);
    size_t count = is_outside ? count_kernel_frames(builder) : builder->frames.count;

    waker->frames.count = 0;
    waker->tid = thread->tid;
    waker->label = in_interrupt ? label_interrupt(builder) : LABEL_OUTSIDE;
    if (in_interrupt || !count)
        return 0;
    if (vec_reserve(&waker->frames, count))
        return -ENOMEM;
    memcpy(waker->frames.items, builder->frames.items, count * sizeof(struct frame));
    waker->frames.count = count;
    waker->end = is_outside ? STACK_NOT_RECORDED : sample->end;
    waker->methods = is_outside ? 0 : sample->methods;
    return 0;
}

void waker_note_exit(struct process *parent, int32_t child, uint64_t time)
{
    parent->exited_child = child;
    parent->child_exit_time = time;
}

void waker_note_running(struct stack_builder *builder, struct sampled_thread *thread)
{
    const struct process *process = thread->process;
    struct waker *waker = &thread->waker;

    if (waker->frames.count || waker->label != LABEL_NOT_WOKEN)
        return;

    const char *place = thread->wait_state == WAIT_OPEN && thread->wait_frames.count
                            ? name_of(builder, thread->wait_frames.items)
                            : "";
    /* Short of a signal, only its timer ends a plain sleep, and only a child a wait for one. */
    waker->label = strstr(place, "nanosleep") ? LABEL_TIMER : LABEL_NOT_SEEN;
    if ((strcmp(place, "do_wait") == 0 || strstr(place, "kernel_wait")) &&
        process->child_exit_time > thread->wait.time) {
        waker->label = LABEL_EXIT;
        waker->tid = process->exited_child;
    }
}
