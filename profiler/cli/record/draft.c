#include "profiler/cli/record/draft.h"

static int note_outcome(struct draft *draft, int result, uint64_t size_before, struct error *error)
{
    if (result == 0 && recording_writer_size(draft->writer) != size_before)
        draft->unwritten = 0;
    if (result == 0 || result == -ENOMEM || !draft->outlives_failure)
        return result;
    draft->failure = result;
    draft->error = *error;
    return 0;
}

static int add_sample(struct sink *guard, const struct sample *sample, struct error *error)
{
    struct draft *draft = (struct draft *)guard;

    draft->unwritten++;
    if (draft->failure)
        return 0;

    struct sink *file = recording_writer_sink(draft->writer);
    uint64_t size = recording_writer_size(draft->writer);
    return note_outcome(draft, file->add_sample(file, sample, error), size, error);
}

static int flush(struct sink *guard, struct error *error)
{
    struct draft *draft = (struct draft *)guard;

    if (draft->failure)
        return 0;

    struct sink *file = recording_writer_sink(draft->writer);
    uint64_t size = recording_writer_size(draft->writer);
    return note_outcome(draft, file->flush(file, error), size, error);
}

struct draft *draft_new(struct catalog *catalog)
{
    struct draft *draft = catalog ? malloc(sizeof(*draft)) : NULL;

    if (!draft) {
        catalog_free(catalog);
        return NULL;
    }
    *draft =
        (struct draft){.guard = {.add_sample = add_sample, .flush = flush}, .catalog = catalog};
    if (record_summary_init(&draft->summary, catalog, &draft->guard) == 0)
        return draft;
    draft_free(draft);
    return NULL;
}

int draft_write_to(struct draft *draft, int fd, const char *name, struct progress *patience,
                   struct error *error)
{
    draft->name = strdup(name);
    return draft->name ? recording_writer_new(fd, draft->name, draft->catalog, patience,
                                              &draft->writer, error)
                       : error_no_memory(error);
}

void draft_free(struct draft *draft)
{
    if (!draft)
        return;
    record_summary_free(&draft->summary);
    recording_writer_free(draft->writer);
    catalog_free(draft->catalog);
    free(draft->name);
    free(draft);
}
