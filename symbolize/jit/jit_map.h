/*
 * The contents of a perf-PID.map: lines of "START SIZE NAME" in hexadecimal, where a later line
 * replaces the code that it overlaps. It does no I/O. A zeroed one is empty.
 */
#ifndef PMC_SYMBOLIZE_JIT_JIT_MAP_H
#define PMC_SYMBOLIZE_JIT_JIT_MAP_H

#include "internal/buffer.h"

/* Code that has taken effect has its name right behind it, so that both are freed together. */
#define JIT_NAME_FOLLOWS UINT32_MAX

struct jit_code {
    uint64_t start, end;
    uint64_t written_at;
    uint32_t name; /* an offset in `names`, or JIT_NAME_FOLLOWS */
    bool is_reuse; /* it took the place of code with another name */
};

struct jit_map {
    void *current;                /* a tsearch tree of disjoint struct jit_code */
    VEC(struct jit_code) waiting; /* in file order, from `first_waiting` on */
    size_t first_waiting;
    struct buffer names; /* of the waiting code */
    struct buffer line;  /* the one that is not finished yet */
    uint64_t bad_lines;
};

/* Takes the next bytes of the file, in pieces of any size. Returns 0 or -ENOMEM. */
int jit_map_feed(struct jit_map *map, const uint8_t *bytes, size_t size, uint64_t written_at);

/* Takes a last line that has no newline. Returns 0 or -ENOMEM. */
int jit_map_end_line(struct jit_map *map, uint64_t written_at);

/*
 * Lets the lines take effect, in order. One that replaces other code waits until `time` has reached
 * its `written_at`. Times must not go back. Returns 0 or -ENOMEM.
 */
int jit_map_advance(struct jit_map *map, uint64_t time);

/* Valid until the map changes. NULL when no line covers `address`. */
const struct jit_code *jit_map_find(const struct jit_map *map, uint64_t address);

static inline const char *jit_map_name(const struct jit_map *map, const struct jit_code *code)
{
    return code->name == JIT_NAME_FOLLOWS ? (const char *)(code + 1)
                                          : (const char *)map->names.bytes + code->name;
}

void jit_map_free(struct jit_map *map);

#endif
