#include "profiler/source/perf_data/stream.h"

#include <unistd.h>
#if HAVE_ZSTD
#include <zstd.h>
#endif

/* Small files may expand by any factor up to this size. */
#define FREE_EXPANSION_BYTES ((uint64_t)64 << 20)

void perf_stream_init(struct perf_stream *stream, const struct perf_file *file,
                      const struct perf_header *header, struct progress *progress)
{
    *stream = (struct perf_stream){
        .file = file,
        .progress = progress,
        .limit = header->data_size ? header->data_offset + header->data_size : UINT64_MAX,
        .plain.position = header->data_offset,
    };
}

void perf_stream_release(struct perf_stream *stream, struct perf_chunk *chunk)
{
    if (!chunk || --chunk->references)
        return;
    chunk->next_spare = stream->spares;
    stream->spares = chunk;
    stream->chunks_in_use--;
}

void perf_stream_destroy(struct perf_stream *stream)
{
    perf_stream_release(stream, stream->plain.chunk);
    perf_stream_release(stream, stream->unpacked.chunk);
    for (struct perf_chunk *chunk = stream->spares, *next; chunk; chunk = next) {
        next = chunk->next_spare;
        free(chunk);
    }
#if HAVE_ZSTD
    ZSTD_freeDCtx(stream->zstd);
#endif
}

/* Once its chunk is full, moves the window's partial record to the start of one that is free. */
static int make_room(struct perf_stream *stream, struct perf_window *window)
{
    struct perf_chunk *old = window->chunk;
    struct perf_chunk *chunk = old;

    if (old && window->end < PERF_CHUNK_BYTES)
        return 0;
    if (!old || old->references > 1) {
        chunk = stream->spares ? stream->spares : malloc(sizeof(*chunk));
        if (!chunk)
            return -ENOMEM;
        if (stream->spares)
            stream->spares = chunk->next_spare;
        chunk->references = 1;
        stream->chunks_in_use++;
    }
    window->end -= window->start;
    if (old)
        memmove(chunk->bytes, old->bytes + window->start, window->end);
    window->start = 0;
    window->chunk = chunk;
    if (old != chunk)
        perf_stream_release(stream, old);
    return 0;
}

static int check_progress(const struct perf_stream *stream, struct error *error)
{
    if (progress_keep_going(stream->progress, "reading", stream->plain.position,
                            stream->file->size))
        return 0;
    return error_set(error, ECANCELED, "reading %s was interrupted", stream->file->name);
}

/* Returns how many bytes came, which is 0 at the end, or a negative errno. */
static int read_more(struct perf_stream *stream, struct error *error)
{
    struct perf_window *window = &stream->plain;
    FILE *source = stream->file->stream;

    if (make_room(stream, window))
        return error_no_memory(error);

    uint64_t left = stream->limit - window->position - (window->end - window->start);
    size_t room = PERF_CHUNK_BYTES - window->end;
    size_t size =
        fread(window->chunk->bytes + window->end, 1, left < room ? (size_t)left : room, source);
    int cause = errno;
    int result = check_progress(stream, error);
    if (result)
        return result;
    if (ferror(source))
        return error_set(error, cause, "cannot read %s: %s", stream->file->name, strerror(cause));
    window->end += size;
    return (int)size;
}

#if HAVE_ZSTD
/* All compressed records together are one zstd stream, and a record may span two of them. */
static int unpack_more(struct perf_stream *stream, struct error *error)
{
    struct perf_window *window = &stream->unpacked;

    if (!stream->zstd)
        stream->zstd = ZSTD_createDCtx();
    if (!stream->zstd || make_room(stream, window))
        return error_no_memory(error);

    ZSTD_inBuffer in = {.src = stream->packed.at, .size = stream->packed.left};
    ZSTD_outBuffer out = {
        .dst = window->chunk->bytes, .size = PERF_CHUNK_BYTES, .pos = window->end};
    if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, &out, &in))) {
        stream->end = PERF_END_BAD_COMPRESSION;
        return 0;
    }
    cursor_take(&stream->packed, in.pos);
    window->end = out.pos;
    stream->may_unpack_more = stream->packed.left || out.pos == out.size;

    if (window->position > FREE_EXPANSION_BYTES &&
        window->position / PERF_MAX_EXPANSION > stream->plain.position)
        return error_set(error, E2BIG,
                         "%s expands more than %d times, which no real recording does; "
                         "record again",
                         stream->file->name, PERF_MAX_EXPANSION);
    return check_progress(stream, error);
}
#else
static int unpack_more(struct perf_stream *stream, struct error *error)
{
    return error_set(error, ENOTSUP,
                     "%s is compressed with zstd, which this build cannot unpack; "
                     "install libzstd-dev and build again",
                     stream->file->name);
}
#endif

static void consume(struct perf_window *window, size_t size)
{
    window->start += size;
    window->position += size;
}

/* False when the window does not hold a whole record, or the stream has ended at a bad one. */
static bool take_frame(struct perf_stream *stream, struct perf_window *window,
                       struct perf_frame *frame)
{
    size_t available = window->end - window->start;

    if (available < sizeof(frame->header))
        return false;
    frame->bytes = window->chunk->bytes + window->start;
    memcpy(&frame->header, frame->bytes, sizeof(frame->header));
    /* A type of over 16 bits shows that an earlier size was wrong, or that this is no record. */
    if (frame->header.size < sizeof(frame->header) || !frame->header.type ||
        frame->header.type > UINT16_MAX) {
        stream->end = PERF_END_BAD_SIZE;
        return false;
    }
    if (frame->header.size > available)
        return false;
    frame->chunk = window->chunk;
    frame->position = window->position;
    frame->can_reread = window == &stream->plain && stream->file->size &&
                        fileno_unlocked(stream->file->stream) >= 0;
    consume(window, frame->header.size);
    return true;
}

static bool take_plain_frame(struct perf_stream *stream, struct perf_frame *frame)
{
    struct perf_window *window = &stream->plain;
    size_t available = window->end - window->start;
    size_t skipped = stream->to_skip < available ? (size_t)stream->to_skip : available;

    consume(window, skipped);
    stream->to_skip -= skipped;
    return take_frame(stream, window, frame);
}

/* Returns whether the record was only a wrapper, which the caller has no use for. */
static bool unwrap(struct perf_stream *stream, const struct perf_frame *frame)
{
    struct cursor body = perf_frame_body(frame);

    switch (frame->header.type) {
    case PERF_OWN_TRACING_DATA:
        /* perf's data follows the record, but older simpleperf's lies inside it. */
        stream->to_skip = cursor_u32(&body);
        if (stream->to_skip <= body.left)
            stream->to_skip = 0;
        return true;
    case PERF_OWN_AUXTRACE:
        stream->to_skip = cursor_u64(&body);
        return false;
    case PERF_OWN_COMPRESSED:
        stream->packed = body;
        stream->may_unpack_more = true;
        return true;
    case PERF_OWN_COMPRESSED2:
        stream->packed = cursor_split(&body, cursor_u64(&body));
        stream->may_unpack_more = true;
        if (body.failed)
            stream->end = PERF_END_BAD_COMPRESSION;
        return true;
    default:
        return false;
    }
}

static bool ends_early(const struct perf_stream *stream)
{
    return stream->to_skip || stream->plain.start < stream->plain.end ||
           stream->unpacked.start < stream->unpacked.end ||
           (stream->limit != UINT64_MAX && stream->plain.position < stream->limit);
}

int perf_stream_next(struct perf_stream *stream, struct perf_frame *frame, struct error *error)
{
    for (;;) {
        int result = 0;

        if (take_frame(stream, &stream->unpacked, frame))
            return SOURCE_RECORD;
        if (stream->end != PERF_END_CLEAN)
            return SOURCE_END;
        if (stream->may_unpack_more) {
            result = unpack_more(stream, error);
        } else if (take_plain_frame(stream, frame)) {
            if (!unwrap(stream, frame))
                return SOURCE_RECORD;
        } else if (stream->end == PERF_END_CLEAN && (result = read_more(stream, error)) == 0) {
            stream->end = ends_early(stream) ? PERF_END_CUT : PERF_END_CLEAN;
            return SOURCE_END;
        }
        if (result < 0)
            return result;
    }
}

int perf_stream_reread(const struct perf_stream *stream, uint64_t position, void *bytes,
                       size_t size, struct error *error)
{
    const struct perf_file *file = stream->file;

    if (pread(fileno(file->stream), bytes, size, file->origin + (off_t)position) == (ssize_t)size)
        return 0;
    return error_set(error, EIO, "%s changed while it was being read; try again", file->name);
}
