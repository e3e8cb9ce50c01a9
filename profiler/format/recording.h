/* Writes and reads our own recordings. docs/file-format.md describes the bytes. */
#ifndef PMC_FORMAT_RECORDING_H
#define PMC_FORMAT_RECORDING_H

#include "internal/progress.h"
#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"

#define RECORDING_MAGIC "PMCPROF\n"
#define RECORDING_MAGIC_SIZE 8

struct recording_writer;

/*
 * Writes the header. Borrows the descriptor, the name (for messages) and the catalog, whose new
 * entries each flush appends ahead of the samples that use them. While a pipe or socket takes
 * nothing, `patience`, which may be NULL, is asked whether to go on waiting.
 */
int recording_writer_new(int fd, const char *name, const struct catalog *catalog,
                         struct progress *patience, struct recording_writer **writer,
                         struct error *error);

struct sink *recording_writer_sink(struct recording_writer *writer);

/* Flushes, and writes the trailer that marks the recording complete. */
int recording_writer_finish(struct recording_writer *writer, struct error *error);

uint64_t recording_writer_size(const struct recording_writer *writer);

void recording_writer_free(struct recording_writer *writer);

/* Reads on from just after the magic. Otherwise as input_read. */
int recording_read(FILE *file, const char *name, struct catalog *catalog, struct sink *sink,
                   struct progress *progress, struct error *error);

/* Likewise, but only the facts, and if asked the duration. It is quick, and notes no damage. */
int recording_read_outline(FILE *file, const char *name, bool with_duration,
                           struct catalog *catalog, struct error *error);

#endif
