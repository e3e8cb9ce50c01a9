/* The container: a header, then independent, checksummed zlib chunks. It knows no contents. */
#ifndef PMC_FORMAT_CHUNK_H
#define PMC_FORMAT_CHUNK_H

#include <zlib.h>

#include "internal/buffer.h"
#include "internal/cursor.h"

#define FORMAT_VERSION 1

/* A reader refuses what goes beyond these, and the writer never does. */
#define CHUNK_MAX_SIZE (16U << 20)
#define CHUNK_MAX_EXPANSION 100
#define FORMAT_MAX_STACK_DEPTH 65535
#define FORMAT_MAX_INLINE_DEPTH 1024
#define FORMAT_MAX_EVENTS 4096
#define FORMAT_MAX_NOTICES 4096
#define FORMAT_MAX_FACTS 256

enum chunk_type {
    CHUNK_END = 1,
    CHUNK_FACTS,
    CHUNK_NOTICES,
    CHUNK_EVENTS,
    CHUNK_STRINGS,
    CHUNK_MODULES,
    CHUNK_FUNCTIONS,
    CHUNK_LOCATIONS,
    CHUNK_SOURCES,
    CHUNK_THREADS,
    CHUNK_STACKS,
    CHUNK_SAMPLES,
    CHUNK_TOPICS,
    CHUNK_FUNCTION_FLAGS,
    CHUNK_COUNTER_TIMES,
    CHUNK_MARKS,
    CHUNK_PROCESSES,
    CHUNK_TYPE_LIMIT,
};

enum event_flag {
    EVENT_FLAG_USER_ONLY = 1 << 0,
    EVENT_FLAG_OFF_CPU = 1 << 1,
    EVENT_FLAG_HAS_COUNTED = 1 << 2,
};

enum module_flag {
    MODULE_FLAG_FILE_OFFSETS = 1 << 0,
    MODULE_FLAG_HAS_SYMBOLS = 1 << 1,
};

enum function_flag {
    FUNCTION_FLAG_UNNAMED = 1 << 0,
};

/* Samples are stored a field at a time, because like values compress well together. */
enum sample_column {
    COLUMN_EVENT,
    COLUMN_STACK,
    COLUMN_THREAD,
    COLUMN_CPU,
    COLUMN_TIME,
    COLUMN_PERIOD,
    COLUMN_QUALITY,
    COLUMN_COUNT,
};

#define QUALITY_END_MASK 0x1f
#define QUALITY_PREEMPTED 0x20
#define QUALITY_METHODS_SHIFT 6

/* A zeroed one is ready. Its output gathers in `out`, which the owner empties. */
struct chunk_encoder {
    struct buffer out;
    z_stream stream;
    bool stream_ready;
    uint32_t sequence;
};

void chunk_encode_file_header(struct chunk_encoder *encoder);

/* Failure to allocate shows as out.failed. */
void chunk_encode(struct chunk_encoder *encoder, enum chunk_type type, const struct buffer *body);

void chunk_encoder_free(struct chunk_encoder *encoder);

/* It reads forward only, so a pipe will do. */
struct chunk_decoder {
    FILE *file;
    const char *name;
    uint64_t offset;  /* bytes consumed */
    uint32_t damaged; /* places where bytes failed their checksum or chunks were missing */
    uint32_t sequence;
    uint32_t only_types; /* unless 0, a bit for each type that is wanted: the others come empty */
    struct buffer stored, body;
};

/* Borrows the file, whose magic has been read, and its name for messages. */
static inline struct chunk_decoder chunk_decoder_over(FILE *file, const char *name)
{
    return (struct chunk_decoder){.file = file, .name = name};
}

/* Reads the rest of the file's header, after the magic. Fails on a version that is too new. */
int chunk_decode_file_header(struct chunk_decoder *decoder, struct error *error);

/*
 * Finds the next whole chunk, stepping over damage. `body` is valid until the next call.
 * Returns 1, 0 at the end of the file, or a negative errno.
 */
int chunk_decode(struct chunk_decoder *decoder, uint32_t *type, struct cursor *body,
                 struct error *error);

/* The error for a file that goes beyond a limit. */
int chunk_refuse(const struct chunk_decoder *decoder, const char *what, uint64_t limit,
                 struct error *error);

void chunk_decoder_free(struct chunk_decoder *decoder);

#endif
