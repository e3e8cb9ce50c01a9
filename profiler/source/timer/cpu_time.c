#include "profiler/source/timer/cpu_time.h"

/* A thread's CPU time is shared out over about this many of its samples. */
#define WINDOW 8

/* Below this many periods of CPU time, a shortage of samples may be chance. */
#define FEWEST_PERIODS_JUDGED 25

uint64_t cpu_time_read(const struct tracee *tracee)
{
    uint64_t time = thread_run_time(tracee_thread(tracee));
    struct thread_stat stat;

    if (time)
        return time;
    thread_stat_read(tracee_thread(tracee), &stat);
    return stat.cpu_time;
}

void cpu_time_note_gap(struct timer_totals *totals, const struct tracee *tracee, enum timer_gap gap,
                       uint64_t time)
{
    struct thread_stat stat;

    totals->gaps[gap].time += time;
    if (!totals->gaps[gap].thread[0])
        memcpy(totals->gaps[gap].thread,
               thread_stat_read(tracee_thread(tracee), &stat) ? tracee->name : stat.name,
               COMM_SIZE);
}

void cpu_time_settle(struct tracees *tracees, struct tracee *tracee, uint64_t run_time,
                     enum timer_gap gap)
{
    if (run_time <= tracee->run_time)
        return;

    uint64_t used = run_time - tracee->run_time;
    tracee->run_time = run_time;
    if (!tracees->is_enabled || tracee->awaits_exec)
        return;
    tracees->totals.time += used;
    if (!gap && tracee->was_blocked)
        gap = GAP_BLOCKED;
    if (!gap && !tracee->timer_signal)
        gap = tracee->obstacle;
    if (gap) {
        cpu_time_note_gap(&tracees->totals, tracee, gap, used);
    } else {
        tracee->timed += used;
        tracee->unweighed += (int64_t)used;
        tracee->recent_time += (double)used;
    }
}

/* The thread's CPU time for each of its latest samples; a whole period while that is plausible. */
static int64_t recent_mean(struct tracee *tracee, double period, uint32_t ticks)
{
    double count = tracee->recent_ticks + ticks;
    double excess = tracee->recent_time - count * period;
    double mean = excess > period || excess < -period ? tracee->recent_time / count : period;
    double kept = count > WINDOW ? WINDOW / count : 1;

    tracee->recent_ticks = count * kept;
    tracee->recent_time *= kept;
    return (int64_t)mean;
}

/*
 * Plain counts would cheat a thread that often runs between two ticks. Giving each sample the time
 * since the one before would be worse: it favours whatever follows a sleep. So a sample weighs the
 * recent mean, and a part of whatever the earlier means have left over.
 */
uint64_t cpu_time_weigh(const struct tracees *tracees, struct tracee *tracee, uint32_t ticks)
{
    int64_t period = (int64_t)tracees->settings.period;
    int64_t weight = recent_mean(tracee, (double)period, ticks);
    int64_t rest = tracee->unweighed - weight * ticks;

    /* Rounding to ticks explains up to a period. */
    if (rest > period || rest < -period)
        weight += rest / WINDOW / ticks;
    if (!tracees->settings.counts_system)
        weight = period; /* the difference is time in the kernel */
    else if (weight < period / 2)
        weight = period / 2;
    tracee->unweighed -= weight * ticks;
    tracee->ticks += ticks;
    return (uint64_t)weight;
}

void cpu_time_note_bursts(const struct tracees *tracees, const struct tracee *tracee,
                          struct timer_totals *totals)
{
    uint64_t expected = tracee->timed / tracees->settings.period;

    if (tracees->settings.counts_system && expected >= FEWEST_PERIODS_JUDGED &&
        tracee->ticks < expected * 3 / 4)
        cpu_time_note_gap(totals, tracee, GAP_BURSTS, tracee->timed);
}
