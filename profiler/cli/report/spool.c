#include "profiler/cli/report/spool.h"

#include <string.h>

#define MAX_IN_MEMORY (1 << 18)
#define BATCH_SAMPLES 64

static int file_failure(struct error *error)
{
    int cause = errno;

    return error_set(error, cause, "cannot keep the samples in a temporary file: %s; check /tmp",
                     strerror(cause));
}

static int add_sample(struct sink *self, const struct sample *sample, struct error *error)
{
    struct spool *spool = (struct spool *)self;

    if (spool->samples.count == MAX_IN_MEMORY) {
        if (!spool->file)
            spool->file = tmpfile();
        if (!spool->file || fwrite(spool->samples.items, sizeof(*sample), MAX_IN_MEMORY,
                                   spool->file) != MAX_IN_MEMORY)
            return file_failure(error);
        spool->samples.count = 0;
    }
    return vec_push(&spool->samples, *sample) ? error_no_memory(error) : 0;
}

struct spool spool_new(void)
{
    return (struct spool){.sink.add_sample = add_sample};
}

static int drain_file(FILE *file, sample_visitor *visit, void *context, struct error *error)
{
    struct sample batch[BATCH_SAMPLES];
    int result = fseek(file, 0, SEEK_SET) ? file_failure(error) : 0;

    for (size_t count; !result && (count = fread(batch, sizeof(*batch), BATCH_SAMPLES, file));)
        result = visit(context, batch, count, error);
    return !result && ferror(file) ? file_failure(error) : result;
}

int spool_drain(struct spool *spool, sample_visitor *visit, void *context, struct error *error)
{
    int result = spool->file ? drain_file(spool->file, visit, context, error) : 0;

    for (size_t at = 0; !result && at < spool->samples.count; at += BATCH_SAMPLES) {
        size_t left = spool->samples.count - at;

        result = visit(context, &spool->samples.items[at],
                       left < BATCH_SAMPLES ? left : BATCH_SAMPLES, error);
    }
    spool_clear(spool);
    return result;
}

void spool_clear(struct spool *spool)
{
    if (spool->file)
        fclose(spool->file);
    spool->file = NULL;
    spool->samples.count = 0;
}

void spool_free(struct spool *spool)
{
    spool_clear(spool);
    vec_free(&spool->samples);
}
