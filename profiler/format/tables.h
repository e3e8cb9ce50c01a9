/*
 * Reads a recording's tables into a catalog, and translates the file's ids to the catalog's.
 * An id whose chunk was lost becomes an entry named "[damaged]", never another entry.
 */
#ifndef PMC_FORMAT_TABLES_H
#define PMC_FORMAT_TABLES_H

#include "profiler/format/chunk.h"
#include "profiler/model/catalog.h"

struct tables;

/* Borrows both. NULL when memory runs out. */
struct tables *tables_new(struct catalog *catalog, const struct chunk_decoder *decoder);

/*
 * Reads one chunk of any table, and ignores other types. Malformed contents fail the cursor.
 * Returns 0 or a negative errno.
 */
int tables_read(struct tables *tables, uint32_t type, struct cursor *body, struct error *error);

/* Stack ids count from 0 again in each epoch. */
void tables_enter_epoch(struct tables *tables, uint64_t epoch);

/* These return NO_ID when memory runs out. */
uint32_t tables_stack(struct tables *tables, uint64_t id);
uint32_t tables_thread(struct tables *tables, uint64_t id);

/* Whether some id had to become "[damaged]". */
bool tables_have_gaps(const struct tables *tables);

void tables_free(struct tables *tables);

#endif
