/* The Python functions that a reader has described. Equal ones, of any process, share an id. */
#ifndef PMC_RESOLVE_PYTHON_CODES_H
#define PMC_RESOLVE_PYTHON_CODES_H

#include "internal/cursor.h"
#include "internal/map.h"

struct python_code {
    char *name, *file; /* UTF-8; `name` owns the memory of these two and of the table */
    struct cursor line_table;
    uint32_t first_line;
    uint16_t minor;
    int32_t last_offset; /* the last look-up, which callers mostly repeat */
    uint32_t last_line;
};

/* A zeroed table is empty. */
struct python_codes {
    VEC(struct python_code) all;
    struct id_map by_contents;
    size_t bytes;
};

/* The ids of the codes that one reader has described. A zeroed one is empty. */
struct python_keys {
    struct id_map ids[2]; /* of an even epoch and of an odd one */
    uint64_t epochs[2];
};

/* Takes a code message. One that is damaged or finds no room is ignored. Returns 0 or -ENOMEM. */
int python_codes_add(struct python_codes *codes, struct python_keys *keys, struct cursor message);

/* The id for a key in a stack message of this time, or NO_ID. */
uint32_t python_keys_find(const struct python_keys *keys, uint64_t key, uint64_t time);

uint32_t python_codes_line(struct python_codes *codes, uint32_t id, int32_t offset);

void python_codes_free(struct python_codes *codes);
void python_keys_free(struct python_keys *keys);

#endif
