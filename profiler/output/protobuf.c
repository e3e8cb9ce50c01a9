#include "profiler/output/protobuf.h"

#define WIRE_VARINT 0
#define WIRE_BYTES 2
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define DEFLATE_MEMORY_LEVEL 8
#define PIECE_SIZE 32768

void protobuf_number(struct buffer *message, unsigned field, uint64_t value)
{
    if (!value)
        return;
    buffer_varint(message, field << 3 | WIRE_VARINT);
    buffer_varint(message, value);
}

void protobuf_nest(struct buffer *message, unsigned field, struct buffer *content)
{
    buffer_varint(message, field << 3 | WIRE_BYTES);
    buffer_varint(message, content->size);
    buffer_append(message, content->bytes, content->size);
    message->failed |= content->failed;
    content->size = 0;
}

int gzip_begin(struct gzip_stream *stream, FILE *out)
{
    *stream = (struct gzip_stream){.out = out};
    return deflateInit2(&stream->deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                        DEFLATE_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK
               ? 0
               : -ENOMEM;
}

static void compress_pending(struct gzip_stream *stream, int flush)
{
    uint8_t piece[PIECE_SIZE];

    stream->deflater.next_in = stream->pending.bytes;
    stream->deflater.avail_in = (uInt)stream->pending.size;
    do {
        stream->deflater.next_out = piece;
        stream->deflater.avail_out = sizeof(piece);
        deflate(&stream->deflater, flush);
        fwrite(piece, 1, sizeof(piece) - stream->deflater.avail_out, stream->out);
    } while (!stream->deflater.avail_out);
    stream->deflater.next_out = NULL;
    stream->pending.size = 0;
}

void gzip_advance(struct gzip_stream *stream)
{
    if (stream->pending.size >= PIECE_SIZE)
        compress_pending(stream, Z_NO_FLUSH);
}

int gzip_end(struct gzip_stream *stream)
{
    bool failed = stream->pending.failed;

    if (!failed)
        compress_pending(stream, Z_FINISH);
    deflateEnd(&stream->deflater);
    buffer_free(&stream->pending);
    return failed ? -ENOMEM : 0;
}
