/*
 * Adds finished catalogs to one. Entries that are equal in everything become one entry, so the
 * result grows with the distinct stacks and not with the number of parts.
 */
#ifndef PMC_MODEL_MERGE_H
#define PMC_MODEL_MERGE_H

#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"

struct merger;

/* Borrows the catalog, which has no modules yet. NULL when memory runs out. */
struct merger *merger_new(struct catalog *catalog);
void merger_free(struct merger *merger);

/*
 * Adds the events and the tables that samples refer to. Facts, notices, marks and the duration
 * depend on where the part lies in time, and are left to the caller. Returns 0 or -ENOMEM.
 */
int merger_add(struct merger *merger, const struct catalog *part);

/* Gives a sample of the last part the ids of the merged catalog. */
void merger_translate(const struct merger *merger, struct sample *sample);

#endif
