/* What /proc tells of a running process's threads. */
#ifndef PMC_OS_THREADS_H
#define PMC_OS_THREADS_H

#include <stdbool.h>

#include "internal/vec.h"

#define COMM_SIZE 16 /* the most that the kernel keeps of a name */

struct thread {
    int32_t pid, tid;
};

struct threads {
    VEC(struct thread) list;
};

/* Replaces the list. A process that is gone has no threads. Returns 0 or -ENOMEM. */
int threads_list(const int32_t *pids, size_t count, struct threads *threads);

/* The letter that ps shows, or 0 when the thread is gone. */
char thread_state(struct thread thread);

/* In nanoseconds, as of the scheduler's last look at the thread. */
struct thread_schedule {
    uint64_t run_time;
    uint64_t runnable_time; /* spent waiting for a CPU */
    uint64_t slices;        /* how often it was given one */
};

/* Returns 0, or a negative errno with everything zeroed, as where the kernel does not tell. */
int thread_schedule_read(struct thread thread, struct thread_schedule *schedule);

/* Its run_time alone. */
uint64_t thread_run_time(struct thread thread);

/* A thread's stat file, which is quicker to read than its status. */
struct thread_stat {
    char name[COMM_SIZE];
    char state;
    int32_t parent; /* of its process */
    int32_t cpu;    /* where it last ran */
    uint64_t faults;
    uint64_t cpu_time;        /* in nanoseconds, but only as fine as 10 ms; so are the next two */
    uint64_t reaped_cpu_time; /* of the children that its process has waited for */
    uint64_t start_time;      /* of CLOCK_BOOTTIME */
    uint64_t mapped_bytes;
    uint64_t pending, blocked, caught; /* signals 1 to 31, from bit 0 */
};

/* Returns 0, or a negative errno with everything zeroed. */
int thread_stat_read(struct thread thread, struct thread_stat *stat);

/* The same for a process's first thread, but with the faults and the CPU time of all of them. */
int process_stat_read(int32_t pid, struct thread_stat *stat);

/* Where a thread that is not running entered the kernel. */
struct thread_call {
    long number; /* -1 if not by a system call */
    uint64_t arguments[6];
    uint64_t sp, pc;
};

/* Needs the right to trace the thread, but does not disturb it. -EAGAIN while it runs. */
int thread_call_read(int32_t tid, struct thread_call *call);

bool thread_has_run(struct thread thread);

/* False once it has slept, exited, or run for longer than a clone() takes since `run_time`. */
bool thread_may_be_in_clone(struct thread thread, uint64_t run_time);

/* Gives the threads a moment to run. */
void threads_nap(void);

/* Waits, briefly at most, until each clone() that the processes are in now has finished. */
void threads_await_clones(const int32_t *pids, size_t count);

#endif
