#include "profiler/source/timer/tracees.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "internal/clock.h"

static uint64_t hash_of(int32_t tid)
{
    return hash_mix(0, (uint64_t)tid);
}

static uint32_t position_of(const struct tracees *tracees, int32_t tid, struct hash_probe *probe)
{
    uint32_t position;

    *probe = hash_probe(hash_of(tid));
    while ((position = hash_index_next(&tracees->index, probe)) != NO_ID)
        if (tracees->list.items[position]->tid == tid)
            break;
    return position;
}

struct tracee *tracees_find(const struct tracees *tracees, int32_t tid)
{
    struct hash_probe probe;
    uint32_t position = position_of(tracees, tid, &probe);

    return position == NO_ID ? NULL : tracees->list.items[position];
}

static struct traced_process *process_of(const struct tracees *tracees, int32_t pid)
{
    vec_for_each(other, &tracees->list)
        if ((*other)->process->pid == pid)
            return (*other)->process;

    struct traced_process *process = malloc(sizeof(*process));
    if (process)
        *process = (struct traced_process){.pid = pid, .signal = SIGURG};
    return process;
}

struct tracee *tracees_add(struct tracees *tracees, struct thread thread)
{
    struct tracee *tracee = malloc(sizeof(*tracee));
    struct traced_process *process = process_of(tracees, thread.pid);

    if (!tracee || !process || vec_reserve(&tracees->list, tracees->list.count + 1) ||
        hash_index_add(&tracees->index, hash_of(thread.tid), (uint32_t)tracees->list.count)) {
        if (process && !process->threads)
            free(process);
        free(tracee);
        return NULL;
    }
    *tracee = (struct tracee){.tid = thread.tid, .process = process, .timer = NO_TIMER};
    process->threads++;
    tracees->list.items[tracees->list.count++] = tracee;
    return tracee;
}

void tracees_remove(struct tracees *tracees, struct tracee *tracee)
{
    struct tracee *last = tracees->list.items[tracees->list.count - 1];
    struct traced_process *process = tracee->process;
    struct hash_probe probe;
    uint32_t position = position_of(tracees, tracee->tid, &probe);

    hash_index_remove(&tracees->index, &probe);
    if (last != tracee) {
        position_of(tracees, last->tid, &probe);
        hash_index_remove(&tracees->index, &probe);
        /* The index has just shrunk, so this cannot fail. */
        hash_index_add(&tracees->index, hash_of(last->tid), position);
        tracees->list.items[position] = last;
    }
    tracees->list.count--;
    free(tracee);
    if (--process->threads)
        return;
    vec_free(&process->stale_timers);
    vec_free(&process->code);
    free(process);
}

struct thread tracee_thread(const struct tracee *tracee)
{
    return (struct thread){tracee->process->pid, tracee->tid};
}

struct channel_entry tracee_entry(const struct tracee *tracee, enum record_kind kind)
{
    return (struct channel_entry){
        .repeats = 1,
        .record = {.kind = kind,
                   .event = NO_ID,
                   .time = monotonic_ns(),
                   .pid = tracee->process->pid,
                   .tid = tracee->tid,
                   .cpu = -1},
    };
}

void tracee_note_name(struct tracees *tracees, struct tracee *tracee, const char *name,
                      bool by_exec)
{
    if (!by_exec && strcmp(name, tracee->name) == 0)
        return;

    struct channel_entry entry = tracee_entry(tracee, RECORD_NAME);
    entry.record.name.text = name;
    entry.record.name.by_exec = by_exec;
    if (channel_push(tracees->channel, &entry))
        snprintf(tracee->name, sizeof(tracee->name), "%s", name);
}

void tracee_note_effect(struct tracees *tracees, const struct tracee *tracee,
                        enum side_effect effect)
{
    struct channel_entry entry = tracee_entry(tracee, RECORD_NAME);
    struct thread_stat stat;

    if (tracees->reported_effects & 1U << effect)
        return;
    thread_stat_read(tracee_thread(tracee), &stat);
    entry.effect = effect;
    entry.record.name.text = stat.name;
    if (channel_push(tracees->channel, &entry))
        tracees->reported_effects |= 1U << effect;
    channel_wake(tracees->channel);
}

// NOLINTBEGIN(performance-no-int-to-ptr): the addresses are another process's
size_t tracee_read(const struct tracee *tracee, unsigned long address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    ssize_t copied = process_vm_readv(tracee->tid, &here, 1, &there, 1, 0);

    return copied > 0 ? (size_t)copied : 0;
}

size_t tracee_write(const struct tracee *tracee, unsigned long address, const void *bytes,
                    size_t size)
{
    struct iovec here = {(void *)bytes, size}, there = {(void *)address, size};
    ssize_t copied = process_vm_writev(tracee->tid, &here, 1, &there, 1, 0);

    return copied > 0 ? (size_t)copied : 0;
}
// NOLINTEND(performance-no-int-to-ptr)

void tracee_interrupt(struct tracee *tracee)
{
    tracee->is_interrupted = ptrace(PTRACE_INTERRUPT, tracee->tid, 0L, 0L) == 0;
}
