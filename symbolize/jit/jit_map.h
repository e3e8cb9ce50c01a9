/*
 * The contents of a perf-PID.map: lines of "START SIZE NAME" in hexadecimal, where a later line
 * replaces the code that it overlaps. It does no I/O. A zeroed one is empty.
 */
#ifndef PMC_SYMBOLIZE_JIT_JIT_MAP_H
#define PMC_SYMBOLIZE_JIT_JIT_MAP_H

#include "symbolize/jit/code_table.h"
#include "symbolize/jit/name_store.h"

/* A line that replaces other code, and whose time has not come. */
struct waiting_code {
    struct jit_code code;
    uint64_t written_at;
};

struct jit_map {
    struct code_table current;
    VEC(struct waiting_code) waiting; /* in file order, from `first_waiting` on */
    size_t first_waiting;
    uint64_t time;           /* of the last advance */
    struct name_store names; /* each range and each waiting line holds its name once */
    struct buffer line;      /* the one that is not finished yet */
    uint64_t bad_lines;
};

/* Takes the next bytes of the file, in pieces of any size. Returns 0 or -ENOMEM. */
int jit_map_feed(struct jit_map *map, const uint8_t *bytes, size_t size, uint64_t written_at);

/* Takes a last line that has no newline. Returns 0 or -ENOMEM. */
int jit_map_end_line(struct jit_map *map, uint64_t written_at);

/*
 * A line names unused addresses at once. It replaces other code only when `time` has reached its
 * `written_at`, and after the lines before it. Times must not go back. Returns 0 or -ENOMEM.
 */
int jit_map_advance(struct jit_map *map, uint64_t time);

/* Valid until the map changes. NULL when no line covers `address`. */
const struct jit_code *jit_map_find(const struct jit_map *map, uint64_t address);

/* Likewise. NULL when memory runs out. */
static inline const char *jit_map_name(struct jit_map *map, const struct jit_code *code)
{
    return name_store_text(&map->names, code->name);
}

void jit_map_free(struct jit_map *map);

#endif
