/*
 * Cuts perf.data's data section into records, in file order, and unpacks the compressed ones.
 * Bytes are read once, into chunks, and stay there while a record in them waits for its turn.
 */
#ifndef PMC_SOURCE_PERF_DATA_STREAM_H
#define PMC_SOURCE_PERF_DATA_STREAM_H

#include "internal/progress.h"
#include "profiler/source/perf_data/file.h"

#define PERF_CHUNK_BYTES ((size_t)256 * 1024)
#define PERF_MAX_EXPANSION 8192

/* The records that perf adds to the kernel's. */
enum perf_own_record {
    PERF_OWN_ATTR = 64,
    PERF_OWN_EVENT_TYPE = 65,
    PERF_OWN_TRACING_DATA = 66,
    PERF_OWN_BUILD_ID = 67,
    PERF_OWN_FINISHED_ROUND = 68,
    PERF_OWN_AUXTRACE = 71,
    PERF_OWN_EVENT_UPDATE = 78,
    PERF_OWN_FEATURE = 80,
    PERF_OWN_COMPRESSED = 81,
    PERF_OWN_COMPRESSED2 = 83,
    PERF_OWN_FIRST_UNKNOWN = 85,
};

struct perf_chunk {
    struct perf_chunk *next_spare;
    uint32_t references;
    uint8_t bytes[PERF_CHUNK_BYTES];
};

struct perf_frame {
    struct perf_event_header header;
    const uint8_t *bytes; /* from the header on */
    struct perf_chunk *chunk;
    uint64_t position; /* in the file, or in the unpacked stream */
    bool can_reread;
};

enum perf_stream_end {
    PERF_END_CLEAN,
    PERF_END_CUT,
    PERF_END_BAD_SIZE,
    PERF_END_BAD_COMPRESSION,
};

/* The bytes of a chunk that are not yet cut into records. */
struct perf_window {
    struct perf_chunk *chunk;
    size_t start, end;
    uint64_t position; /* of `start` */
};

struct perf_stream {
    const struct perf_file *file;
    struct progress *progress;
    uint64_t limit;   /* where the data section ends, or UINT64_MAX */
    uint64_t to_skip; /* payload that follows the last record without being part of it */
    struct perf_window plain, unpacked;
    struct ZSTD_DCtx_s *zstd;
    struct cursor packed; /* what is left of the current compressed record */
    bool may_unpack_more;
    struct perf_chunk *spares;
    size_t chunks_in_use;
    enum perf_stream_end end; /* why reading stopped, at plain.position */
};

void perf_stream_init(struct perf_stream *stream, const struct perf_file *file,
                      const struct perf_header *header, struct progress *progress);
/* Every chunk that was kept must have been released. */
void perf_stream_destroy(struct perf_stream *stream);

/*
 * Returns SOURCE_RECORD, SOURCE_END or a negative errno. The frame is valid until the next call,
 * or longer if the caller adds a reference to its chunk.
 */
int perf_stream_next(struct perf_stream *stream, struct perf_frame *frame, struct error *error);

/* `chunk` may be NULL. */
void perf_stream_release(struct perf_stream *stream, struct perf_chunk *chunk);

/* Fetches a record again whose frame said that it could be. */
int perf_stream_reread(const struct perf_stream *stream, uint64_t position, void *bytes,
                       size_t size, struct error *error);

static inline struct cursor perf_frame_body(const struct perf_frame *frame)
{
    return cursor_over(frame->bytes + sizeof(frame->header),
                       frame->header.size - sizeof(frame->header));
}

#endif
