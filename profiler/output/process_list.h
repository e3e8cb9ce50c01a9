/* A view's processes, with what tells apart those that have one name. A zeroed list is empty. */
#ifndef PMC_OUTPUT_PROCESS_LIST_H
#define PMC_OUTPUT_PROCESS_LIST_H

#include <stdio.h>

#include "profiler/analysis/view.h"

#define PROCESS_HINT_SIZE 48

struct process_row {
    struct process_info info;
    uint64_t weight; /* in the view's first event; right only if the profile keeps threads */
    bool is_kept;    /* the filters left it, as far as the profile can tell */
    char hint[PROCESS_HINT_SIZE]; /* a word of its arguments that its namesakes lack, or "" */
};

struct process_list {
    VEC(struct process_row) processes;
    struct id_map positions;
};

/* Returns 0 or -ENOMEM. The list is to be freed either way. */
int process_list_fill(struct process_list *list, const struct view *view, bool with_hints);
void process_list_free(struct process_list *list);

/* NULL if the recording does not describe the thread's process. */
const struct process_row *process_list_find(const struct process_list *list,
                                            const struct thread_info *thread);

/* Appends the hint after a space, if there is a process and it has one. */
void process_append_hint(struct buffer *text, const struct process_row *process);

/* Writes the members of a JSON object, without its braces. Times are in seconds. */
void put_json_process(FILE *out, const struct catalog *catalog, const struct process_info *process);

/*
 * Writes a comma and the member "processes". Arguments may hold secrets, so it has only the
 * processes that the filters left. Returns 0 or -ENOMEM.
 */
int put_json_processes(FILE *out, const struct view *view, bool with_hints);

#endif
