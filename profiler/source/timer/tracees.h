/* The threads and processes that the tracer follows, and what it reports of them. */
#ifndef PMC_SOURCE_TIMER_TRACEES_H
#define PMC_SOURCE_TIMER_TRACEES_H

#include <sys/types.h>

#include "internal/vec.h"
#include "os/threads.h"
#include "profiler/source/sampler_options.h"
#include "profiler/source/timer/channel.h"
#include "profiler/source/timer/registers.h"

#define NO_TIMER (-1)
#define SCRATCH_BYTES 32

struct timer_settings {
    uint64_t tick;        /* the kernel's, in nanoseconds */
    uint64_t period;      /* at least a tick */
    bool counts_system;   /* whether time in the kernel runs the timers too */
    uint32_t stack_bytes; /* 0 for no call graph */
    struct stop_hook stop_hook;
};

struct known_mapping {
    uint64_t start, end;
    uint64_t identity; /* a hash of the file and the offset */
};

struct traced_process {
    int32_t pid;
    uint32_t threads;
    int signal;              /* what its timers send */
    unsigned long call_site; /* a system call instruction in its code, or 0 */
    VEC(int) stale_timers;   /* to be deleted by whichever of its threads stops next */

    VEC(struct known_mapping) code; /* as last reported, by address */
    uint64_t mapped_bytes;          /* when that was read */
    uint64_t next_look;             /* at its mappings, unless it runs in none that is known */
};

/* A detour is a few system calls that a thread makes for us. See detour.h. */
enum detour_step {
    DETOUR_NONE,
    DETOUR_DELETE,
    DETOUR_CREATE,
    DETOUR_START,
    DETOUR_RETURN,
};

struct detour {
    enum detour_step step;
    bool is_in_call; /* between the stops at a call's entry and at its exit */
    int signal;      /* of the timer that it made */
    struct tracee_registers saved_registers;
    uint64_t saved_mask;
    uint8_t saved_stack[SCRATCH_BYTES];
};

struct tracee {
    int32_t tid;
    struct traced_process *process;
    char name[COMM_SIZE];   /* as last reported */
    bool awaits_exec;       /* a launched command, which is still a copy of us */
    bool is_new;            /* it has yet to get its first timer */
    bool is_interrupted;    /* we asked it to stop, and it has yet to */
    bool is_suspended;      /* by job control */
    uint32_t watched_stops; /* it is stopped at system calls this many more times */

    int timer;        /* the kernel's id, or NO_TIMER */
    int timer_signal; /* 0 until the timer runs */
    enum timer_gap obstacle;
    struct detour detour;

    bool was_blocked;       /* its next signal has been waiting for an unknown time */
    bool is_unblocked;      /* we took the signal out of its mask, */
    uint64_t unblocked_set; /* which left this */
    uint32_t unblockings;   /* those that took an interrupt */

    uint64_t wait_deadline;   /* of an epoll_wait that we restarted, or 0 */
    unsigned long rewound_pc; /* where we moved it back to a call, or 0, */
    unsigned long rewound_by; /* and by how much */

    uint64_t run_time;     /* its CPU time, as far as it has been accounted for */
    uint64_t seen_time;    /* the same, at the last patrol */
    uint64_t last_sample;  /* on the monotonic clock */
    uint64_t faults;       /* at its last sample */
    uint64_t timed, ticks; /* CPU time that its timer should have covered, and the samples it got */
    double recent_time, recent_ticks; /* the same two, with older ones fading */
    int64_t unweighed;                /* CPU time that no sample's period includes yet */
};

struct tracees {
    struct timer_settings settings;
    struct channel *channel;
    bool is_enabled;
    bool is_leaving;
    struct timer_totals totals;
    unsigned reported_effects; /* a bit for each */
    VEC(struct tracee *) list;
    struct hash_index index;
};

struct tracee *tracees_find(const struct tracees *tracees, int32_t tid);

/* NULL when memory runs out. */
struct tracee *tracees_add(struct tracees *tracees, struct thread thread);

/* Frees it, and with the last thread its process. The last of the list takes its place. */
void tracees_remove(struct tracees *tracees, struct tracee *tracee);

struct thread tracee_thread(const struct tracee *tracee);

/* A record about the thread, stamped now. */
struct channel_entry tracee_entry(const struct tracee *tracee, enum record_kind kind);

/* Reports the thread's name if it has changed. */
void tracee_note_name(struct tracees *tracees, struct tracee *tracee, const char *name,
                      bool by_exec);

/* Reports only the first of each kind. */
void tracee_note_effect(struct tracees *tracees, const struct tracee *tracee,
                        enum side_effect effect);

/* Both return how many bytes were copied. */
size_t tracee_read(const struct tracee *tracee, unsigned long address, void *bytes, size_t size);
size_t tracee_write(const struct tracee *tracee, unsigned long address, const void *bytes,
                    size_t size);

/* Asks a thread to stop. */
void tracee_interrupt(struct tracee *tracee);

#endif
