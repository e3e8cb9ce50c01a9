/* The process that generates code, and where it would have written its perf-PID.map. */
#ifndef PMC_SYMBOLIZE_JIT_JIT_PROCESS_H
#define PMC_SYMBOLIZE_JIT_JIT_PROCESS_H

#include "symbolize/locate/search.h"

struct jit_process {
    struct locator *locator;
    int32_t pid, inner_pid; /* the second is the one in its own namespace */
    uid_t owner;
    uint64_t start_since_boot;        /* 0 unless it was seen alive */
    uint64_t started;                 /* as a file time: an older map is a leftover */
    bool is_foreign;                  /* its /tmp is not ours */
    struct held_directory *directory; /* that /tmp, or NULL */
    uint64_t checked_at;              /* of monotonic_ns */
};

/* Call it while a live process is still there to be asked. */
struct jit_process jit_process_of(struct locator *locator, int32_t pid);

/* The process of an earlier recording, which may still run. */
struct jit_process jit_process_recorded(struct locator *locator, int32_t pid, int32_t inner_pid);

void jit_process_close(struct jit_process *process);

bool jit_process_is_alive(const struct jit_process *process);

/* Whether its pid has passed to another process. */
bool jit_process_is_replaced(struct jit_process *process);

/* A descriptor, or a negative errno that jit_map_failure puts into words. */
int jit_process_open_map(const struct jit_process *process, struct stat *status);

/* As in "the map ...". */
const char *jit_map_failure(int code);

#endif
