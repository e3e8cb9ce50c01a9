/* A sink that holds samples until names are final: in memory, and past a limit in a temporary file.
 */
#ifndef PMC_CLI_SPOOL_H
#define PMC_CLI_SPOOL_H

#include "internal/vec.h"
#include "profiler/model/sink.h"

struct spool {
    struct sink sink;
    VEC(struct sample) samples;
    FILE *file; /* holds the earlier ones; NULL until needed */
};

struct spool spool_new(void);

/* It may change the samples. */
typedef int sample_visitor(void *context, struct sample *samples, size_t count,
                           struct error *error);

/* Passes on all samples, in order and in small batches, and empties the spool. */
int spool_drain(struct spool *spool, sample_visitor *visit, void *context, struct error *error);

void spool_clear(struct spool *spool);
void spool_free(struct spool *spool);

#endif
