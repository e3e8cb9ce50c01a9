/* The threads and processes of a recording, as of the records seen so far. */
#ifndef PMC_RESOLVE_TASKS_H
#define PMC_RESOLVE_TASKS_H

#include "internal/hash.h"
#include "profiler/model/sink.h"
#include "profiler/resolve/uncopied_pages.h"
#include "symbolize/unwind/unwinder.h"

#define TASK_NAME_SIZE 32

/* An exiting thread is sampled for a little longer, so this many are kept after their exit. */
#define TASKS_KEPT_AFTER_EXIT 256

enum wait_state {
    WAIT_UNKNOWN, /* it has not run since sampling began */
    WAIT_NONE,
    WAIT_OPEN,
};

struct task {
    int32_t tid;
    struct task *leader; /* the process's first thread; itself for that thread */
    char name[TASK_NAME_SIZE];
    uint32_t thread; /* its entry in the catalog, or NO_ID until it has a sample */
    struct stack_history *history;
    struct uncopied_stack uncopied;
    bool in_exec; /* its new program has not been seen to run */
    bool exited;

    enum wait_state wait_state;
    struct sample wait; /* while WAIT_OPEN: all but the period */

    /* A leader's only. */
    struct address_space space;
    uint32_t references;    /* one for the table, and one for each other thread */
    uint64_t mappings_time; /* they are complete up to here, whatever records were lost before */
    uint64_t next_search;   /* for code that lies in none of them */
};

/* Zero it and set `unwinder`. */
struct tasks {
    struct unwinder *unwinder; /* borrowed, to release histories */
    struct uncopied_pool uncopied;
    VEC(struct task *) slots; /* NULL where free */
    VEC(uint32_t) free_slots;
    struct hash_index index;
    int32_t exited[TASKS_KEPT_AFTER_EXIT];
    uint64_t exit_count;
};

struct task *tasks_find(const struct tasks *tasks, int32_t tid);

/* These two return NULL when memory runs out. A task lives until tasks_exit or tasks_fork. */
struct task *tasks_get(struct tasks *tasks, int32_t pid, int32_t tid);

/* Replaces any task that had this id before. A new process starts with its parent's mappings. */
struct task *tasks_fork(struct tasks *tasks, int32_t pid, int32_t tid, int32_t parent_pid,
                        int32_t parent_tid);

void tasks_rename(struct task *task, const char *name);
void tasks_exec(struct tasks *tasks, struct task *task, uint64_t time);
void tasks_exit(struct tasks *tasks, struct task *task);
void tasks_free(struct tasks *tasks);

#endif
