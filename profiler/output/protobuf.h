/* Just enough of the protocol buffer encoding to write one large message, gzipped, as a stream. */
#ifndef PMC_OUTPUT_PROTOBUF_H
#define PMC_OUTPUT_PROTOBUF_H

#include <zlib.h>

#include "internal/buffer.h"

/* Leaves a zero out, as it is every field's default. */
void protobuf_number(struct buffer *message, unsigned field, uint64_t value);

/* Adds a string, a packed array or a message, and empties `content` for its next use. */
void protobuf_nest(struct buffer *message, unsigned field, struct buffer *content);

struct gzip_stream {
    FILE *out;
    z_stream deflater;
    struct buffer pending; /* append to this */
};

/* Returns 0 or -ENOMEM. */
int gzip_begin(struct gzip_stream *stream, FILE *out);

/* Compresses what is pending, once that is worth the while. */
void gzip_advance(struct gzip_stream *stream);

/* Writes the rest and frees the stream. Returns 0, or -ENOMEM if anything appended was lost. */
int gzip_end(struct gzip_stream *stream);

#endif
