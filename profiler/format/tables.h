/*
 * Reads a recording's tables into a catalog, and translates the file's ids to the catalog's.
 * An id whose chunk was lost becomes an entry named "[damaged]", never another entry.
 */
#ifndef PMC_FORMAT_TABLES_H
#define PMC_FORMAT_TABLES_H

#include "profiler/format/chunk.h"
#include "profiler/model/catalog.h"

/* File ids from `first` on stand at `position` and after. A lost chunk starts a new run. */
struct id_run {
    uint64_t first;
    size_t position;
};

struct id_translation {
    VEC(struct id_run) runs;
    VEC(uint32_t) ids;
    uint64_t next;        /* the file id after the last one added */
    uint32_t placeholder; /* plus one; 0 until it is needed */
};

/* Zero it and set the first two fields. */
struct tables {
    struct catalog *catalog;
    const struct chunk_decoder *decoder;
    struct id_translation notices, strings, modules, functions, locations, threads, stacks;
    uint64_t stack_epoch;
    VEC(uint16_t) stack_depths; /* beside stacks.ids */
    VEC(struct source_frame) frames;
    size_t fact_count, notice_count;
    bool out_of_memory; /* sticky: check it before using an id */
    bool has_gaps;      /* a placeholder was needed */
};

/*
 * Reads one chunk of any table, and ignores other types. Malformed contents fail the cursor.
 * Returns 0 or a negative errno.
 */
int tables_read(struct tables *tables, uint32_t type, struct cursor *body, struct error *error);

/* Stack ids count from 0 again in each epoch. */
void tables_enter_epoch(struct tables *tables, uint64_t epoch);

uint32_t tables_stack(struct tables *tables, uint64_t id);
uint32_t tables_thread(struct tables *tables, uint64_t id);

void tables_free(struct tables *tables);

#endif
