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

void waker_note_running(struct stack_builder *builder, struct sampled_thread *thread)
{
    const struct frame *innermost = thread->wait_frames.items;

    if (thread->waker.frames.count || thread->waker.label != LABEL_NOT_WOKEN)
        return;
    /* Only its timer ends a plain sleep, short of a signal from another process. */
    bool slept = thread->wait_state == WAIT_OPEN && thread->wait_frames.count &&
                 strstr(name_of(builder, innermost), "nanosleep");
    thread->waker.label = slept ? LABEL_TIMER : LABEL_NOT_SEEN;
}
