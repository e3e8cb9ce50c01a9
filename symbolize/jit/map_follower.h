/* Reads a process's perf-PID.map as it grows, or is written anew. */
#ifndef PMC_SYMBOLIZE_JIT_MAP_FOLLOWER_H
#define PMC_SYMBOLIZE_JIT_MAP_FOLLOWER_H

#include "symbolize/jit/jit_map.h"
#include "symbolize/jit/jit_process.h"

struct map_position {
    uint64_t consumed;
    uint64_t tail_hash;  /* of the last bytes consumed, to notice a map that is written anew */
    uint64_t written_at; /* the file's date then, on the clock of monotonic_ns */
};

/* A zeroed one has read nothing. */
struct map_follower {
    struct jit_map map;
    struct map_position position;
    struct map_position settled; /* the last one whose date the records have passed */
    int failure;                 /* of the last try to open it */
};

/* Reads what is new, unless the file was written after `until`, a time of monotonic_ns. */
void map_follower_poll(struct map_follower *follower, const struct jit_process *process,
                       uint64_t until, struct module_log *log);

/* Where the lines of the program that the process runs after an exec at `time` can begin. */
struct map_position map_follower_position_at(const struct map_follower *follower, uint64_t time);

#endif
