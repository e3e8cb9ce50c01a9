/* The processes and threads of a recording, as of the records seen so far. */
#ifndef PMC_RESOLVE_PROCESSES_H
#define PMC_RESOLVE_PROCESSES_H

#include "internal/hash.h"
#include "profiler/model/sink.h"
#include "profiler/resolve/caller_changes.h"
#include "profiler/resolve/stack_watch.h"
#include "profiler/resolve/uncopied_pages.h"
#include "symbolize/unwind/unwinder.h"

#define THREAD_NAME_SIZE 32

/* A thread is still sampled for a moment after its exit record, so the latest few are kept. */
#define THREADS_KEPT_AFTER_EXIT 256

/* It is freed with the last of its threads. */
struct process {
    int32_t pid;
    char name[THREAD_NAME_SIZE]; /* its first thread's */
    char *arguments;             /* owned; NULL when unknown */
    uint64_t start_time;         /* of its fork or exec record, or 0 */
    bool is_sampled;             /* in this recording, since it was last entered there */
    uint32_t thread_count;
    struct address_space space;
    uint64_t mappings_time; /* `space` is complete up to here, whatever records were lost before */
    uint64_t next_rescan;   /* the earliest time to look in /proc for code outside `space` */
    int32_t exited_child;   /* the last, or 0 */
    uint64_t child_exit_time;
    size_t swept_size; /* how many mappings it had when they were last checked against /proc */
};

enum wait_state {
    WAIT_UNKNOWN, /* it has not run since sampling began */
    WAIT_NONE,
    WAIT_OPEN,
};

/* What a wait shows in place of a stack. */
enum wait_label {
    LABEL_NOT_WOKEN,
    LABEL_NOT_SEEN, /* its waker */
    LABEL_OUTSIDE,
    LABEL_EXIT,
    LABEL_TIMER,
    LABEL_NETWORK,
    LABEL_DISK,
    LABEL_INTERRUPT,
    LABEL_EARLIER,
    LABEL_RUNNABLE,
    LABEL_COUNT,
};

/* What last woke a thread, since it last ran. */
struct waker {
    VEC(struct frame) frames; /* innermost first; if there are none, `label` stands for them */
    enum wait_label label;
    int32_t tid;
    uint8_t end, methods;
};

struct sampled_thread {
    int32_t tid;
    struct process *process;
    char name[THREAD_NAME_SIZE];
    uint32_t catalog_id; /* NO_ID until it has a sample in the current recording */
    struct stack_history *history;
    struct uncopied_stack uncopied;
    struct stack_watch *watch; /* NULL until a stack is deeper than its copy */
    struct caller_changes caller_changes;
    bool in_exec;       /* its new program has not been seen to run */
    bool has_new_stack; /* by its fork or exec record, and no sample has shown where */
    bool exited;
    bool was_gone;         /* at the last sweep */
    uint64_t birth_time;   /* of its fork record, or 0 */
    uint64_t sample_count; /* of the event that short_threads judges */

    enum wait_state wait_state;
    struct sample wait;            /* while WAIT_OPEN; without its period, stack and thread */
    VEC(struct frame) wait_frames; /* innermost first */
    struct waker waker;
    uint64_t switched_in; /* the time of that record while it runs, or 0 */
    int64_t overcount;    /* its clock samples less its time on a CPU, and not yet evened out */
};

/* The table owns the threads, and they own their processes. */
struct process_table {
    struct unwinder *unwinder; /* borrowed, to release histories */
    struct uncopied_pool uncopied;
    struct stack_watcher watcher;
    VEC(struct sampled_thread *) threads; /* NULL where a slot is free */
    VEC(uint32_t) free_slots;
    struct hash_index index;
    int32_t exited[THREADS_KEPT_AFTER_EXIT];
    uint64_t exit_count;
};

void process_table_init(struct process_table *table, struct unwinder *unwinder);
void process_table_free(struct process_table *table);

struct sampled_thread *process_table_find(const struct process_table *table, int32_t tid);

/* These two return NULL when memory runs out. A thread stays valid until an exit or a fork. */
struct sampled_thread *process_table_get(struct process_table *table, int32_t pid, int32_t tid);

/* Replaces any thread that had this id before. A new process starts with its parent's mappings. */
struct sampled_thread *process_table_fork(struct process_table *table, int32_t pid, int32_t tid,
                                          int32_t parent_pid, int32_t parent_tid);

void process_table_exec(struct process_table *table, struct sampled_thread *thread, uint64_t time);
void process_table_exit(struct process_table *table, struct sampled_thread *thread);

/* Forgets an exited thread now, unless its process is still found through it. */
void process_table_drop(struct process_table *table, const struct sampled_thread *thread);

/* Forgets the thread's earlier stacks, whose frames point to modules. */
void process_table_forget_stacks(struct process_table *table, struct sampled_thread *thread);

void sampled_thread_rename(struct sampled_thread *thread, const char *name);

#endif
