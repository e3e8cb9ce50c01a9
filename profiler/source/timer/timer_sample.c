#include "profiler/source/timer/timer_sample.h"

#include <sys/syscall.h>

#include "profiler/source/timer/code_mappings.h"
#include "profiler/source/timer/cpu_time.h"
#include "profiler/source/timer/signal_mask.h"

void timer_sample_take(struct tracees *tracees, struct tracee *tracee,
                       const struct tracee_registers *registers, uint32_t ticks,
                       struct timer_sample *sample)
{
    struct traced_process *process = tracee->process;
    struct record *record = &sample->entry.record;
    struct record_sample *taken = &record->sample;
    const struct stop_hook *hook = &tracees->settings.stop_hook;

    thread_stat_read(tracee_thread(tracee), &sample->stat);
    signal_choose(process, sample->stat.caught);
    tracee_note_name(tracees, tracee, sample->stat.name, false);

    sample->entry = tracee_entry(tracee, RECORD_SAMPLE);
    sample->entry.repeats = ticks;
    sample->was_delayed = registers_call(registers).number == SYS_rt_sigprocmask;
    record->event = 0;
    record->cpu = sample->stat.cpu;
    taken->ip = registers_pc(registers);
    if (tracees->settings.stack_bytes) {
        taken->register_mask = registers_export(registers, sample->registers);
        taken->registers = (const uint8_t *)sample->registers;
        taken->registers_are_32_bit = sizeof(long) == 4;
        taken->stack = sample->stack;
        taken->stack_size = tracee_read(tracee, registers_sp(registers), sample->stack,
                                        tracees->settings.stack_bytes);
    }
    if (hook->call)
        hook->call(hook->context, process->pid, tracee->tid, record->time);

    /* New code changes the size of the address space or, if it replaces other code, faults. */
    bool may_look = record->time >= process->next_look;
    sample->may_have_code = may_look && sample->stat.faults != tracee->faults;
    if (!code_mappings_hold(process, taken->ip) ||
        (may_look && sample->stat.mapped_bytes != process->mapped_bytes)) {
        code_mappings_update(tracees, tracee, record->time);
        process->mapped_bytes = sample->stat.mapped_bytes;
        tracee->faults = sample->stat.faults;
        sample->may_have_code = false;
    }
}

void timer_sample_report(struct tracees *tracees, struct tracee *tracee,
                         struct timer_sample *sample)
{
    struct channel_entry *entry = &sample->entry;
    uint64_t period = tracees->settings.period;
    uint64_t run_time = cpu_time_read(tracee);

    if (sample->may_have_code) {
        code_mappings_update(tracees, tracee, entry->record.time);
        tracee->faults = sample->stat.faults;
    }
    /* A signal that had to wait says nothing of where the earlier ticks fell. */
    if (tracee->was_blocked || (sample->was_delayed && entry->repeats > 1)) {
        cpu_time_settle(tracees, tracee, run_time > period ? run_time - period : 0, GAP_BLOCKED);
        entry->repeats = 1;
        tracee->was_blocked = false;
    }
    if (sample->was_delayed)
        cpu_time_note_gap(&tracees->totals, tracee, GAP_DELAYED, period);
    cpu_time_settle(tracees, tracee, run_time, GAP_NONE);
    entry->record.sample.period = cpu_time_weigh(tracees, tracee, entry->repeats);
    if (!channel_push(tracees->channel, entry))
        tracees->totals.lost += entry->repeats;
}
