#include "profiler/format/chunk.h"

#include <inttypes.h>

#include "internal/inflate.h"
#include "profiler/format/recording.h"

#define FILE_HEADER_SIZE 16
#define CHUNK_HEADER_SIZE 28
#define CHUNK_MARKER 0x6b434d50 /* "PMCk" */
#define COMPRESSION_LEVEL 5

struct chunk_header {
    uint32_t marker, type, sequence, body_size, stored_size, stored_crc, header_crc;
};
_Static_assert(sizeof(struct chunk_header) == CHUNK_HEADER_SIZE, "written as it lies in memory");

static uint32_t checksum(const void *bytes, size_t size)
{
    return checksum_extend(0, cursor_over(bytes, size));
}

static uint32_t file_header_checksum(uint32_t version)
{
    uint32_t magic = checksum(RECORDING_MAGIC, RECORDING_MAGIC_SIZE);

    return checksum_extend(magic, cursor_over(&version, sizeof(version)));
}

static bool expands_too_much(uint64_t body_size, uint64_t stored_size)
{
    return body_size > stored_size * CHUNK_MAX_EXPANSION;
}

void chunk_encode_file_header(struct chunk_encoder *encoder)
{
    buffer_append(&encoder->out, RECORDING_MAGIC, RECORDING_MAGIC_SIZE);
    buffer_uint(&encoder->out, FORMAT_VERSION, 4);
    buffer_uint(&encoder->out, file_header_checksum(FORMAT_VERSION), 4);
}

/* Returns the compressed size, or 0 on failure. */
static uint32_t deflate_body(z_stream *stream, const struct buffer *body, int strategy,
                             uint8_t *stored, size_t room)
{
    deflateReset(stream);
    stream->next_out = stored;
    stream->avail_out = (uInt)room;
    stream->avail_in = 0;
    if (deflateParams(stream, COMPRESSION_LEVEL, strategy) != Z_OK)
        return 0;
    stream->next_in = body->bytes;
    stream->avail_in = (uInt)body->size;
    return deflate(stream, Z_FINISH) == Z_STREAM_END ? (uint32_t)stream->total_out : 0;
}

void chunk_encode(struct chunk_encoder *encoder, enum chunk_type type, const struct buffer *body)
{
    struct chunk_header header = {
        .marker = CHUNK_MARKER,
        .type = type,
        .sequence = encoder->sequence++,
        .body_size = (uint32_t)body->size,
    };
    size_t room = body->size + body->size / 8 + 128;
    uint8_t *start = buffer_room(&encoder->out, CHUNK_HEADER_SIZE + room);

    if (!encoder->stream_ready)
        encoder->stream_ready = deflateInit(&encoder->stream, COMPRESSION_LEVEL) == Z_OK;
    if (!start || body->failed || !encoder->stream_ready) {
        encoder->out.failed = true;
        return;
    }

    uint8_t *stored = start + CHUNK_HEADER_SIZE;
    header.stored_size = deflate_body(&encoder->stream, body, Z_DEFAULT_STRATEGY, stored, room);
    /* Deep recursion can compress past the reader's limit. Huffman coding alone stays under it. */
    if (expands_too_much(header.body_size, header.stored_size))
        header.stored_size = deflate_body(&encoder->stream, body, Z_HUFFMAN_ONLY, stored, room);
    header.stored_crc = checksum(stored, header.stored_size);
    header.header_crc = checksum(&header, offsetof(struct chunk_header, header_crc));
    memcpy(start, &header, sizeof(header));
    encoder->out.size += CHUNK_HEADER_SIZE + header.stored_size;
    encoder->out.failed = header.stored_size == 0;
}

void chunk_encoder_free(struct chunk_encoder *encoder)
{
    if (encoder->stream_ready)
        deflateEnd(&encoder->stream);
    buffer_free(&encoder->out);
}

static bool read_exactly(struct chunk_decoder *decoder, void *bytes, size_t size)
{
    size_t got = fread(bytes, 1, size, decoder->file);

    decoder->offset += got;
    return got == size;
}

/* After a short read: 0 at the end of the file, else the error. */
static int end_or_error(const struct chunk_decoder *decoder, struct error *error)
{
    int cause = errno;

    if (!ferror(decoder->file))
        return 0;
    return error_set(error, cause, "cannot read %s: %s", decoder->name, strerror(cause));
}

int chunk_decode_file_header(struct chunk_decoder *decoder, struct error *error)
{
    uint8_t bytes[FILE_HEADER_SIZE - RECORDING_MAGIC_SIZE];

    decoder->offset = RECORDING_MAGIC_SIZE;
    if (!read_exactly(decoder, bytes, sizeof(bytes)))
        return end_or_error(decoder, error);

    struct cursor cursor = cursor_over(bytes, sizeof(bytes));
    uint32_t version = cursor_u32(&cursor);
    uint32_t crc = cursor_u32(&cursor);
    if (crc == file_header_checksum(version) && version != FORMAT_VERSION)
        return error_set(error, ENOTSUP,
                         "%s is in format version %" PRIu32 ", and this pmcprof reads up to "
                         "version %d; use a newer pmcprof",
                         decoder->name, version, FORMAT_VERSION);
    /* Either field alone tells the version. With neither, the chunks could be misread. */
    if (version != FORMAT_VERSION && crc != file_header_checksum(FORMAT_VERSION))
        return error_set(error, EBADMSG,
                         "%s has a damaged header, so its format version is unknown; copy it "
                         "again, or record again",
                         decoder->name);
    decoder->damaged += version != FORMAT_VERSION || crc != file_header_checksum(version);
    return 0;
}

static bool parse_header(const uint8_t *bytes, struct chunk_header *header)
{
    struct cursor cursor = cursor_over(bytes, CHUNK_HEADER_SIZE);

    header->marker = cursor_u32(&cursor);
    header->type = cursor_u32(&cursor);
    header->sequence = cursor_u32(&cursor);
    header->body_size = cursor_u32(&cursor);
    header->stored_size = cursor_u32(&cursor);
    header->stored_crc = cursor_u32(&cursor);
    header->header_crc = cursor_u32(&cursor);
    return header->marker == CHUNK_MARKER &&
           header->header_crc == checksum(bytes, offsetof(struct chunk_header, header_crc));
}

/* Slides forward a byte at a time until a header passes its checksum. */
static bool find_header(struct chunk_decoder *decoder, struct chunk_header *header, bool *damaged)
{
    uint8_t window[CHUNK_HEADER_SIZE];

    if (!read_exactly(decoder, window, sizeof(window)))
        return false;
    while (!parse_header(window, header)) {
        *damaged = true;
        memmove(window, window + 1, sizeof(window) - 1);
        if (!read_exactly(decoder, &window[sizeof(window) - 1], 1))
            return false;
    }
    return true;
}

int chunk_refuse(const struct chunk_decoder *decoder, const char *what, uint64_t limit,
                 struct error *error)
{
    return error_set(error, E2BIG,
                     "%s goes beyond the limit of %" PRIu64 " %s, as no recording by pmcprof "
                     "does; check where the file came from",
                     decoder->name, limit, what);
}

static int check_limits(const struct chunk_decoder *decoder, const struct chunk_header *header,
                        struct error *error)
{
    if (header->body_size > CHUNK_MAX_SIZE || header->stored_size > CHUNK_MAX_SIZE)
        return chunk_refuse(decoder, "bytes in a chunk", CHUNK_MAX_SIZE, error);
    if (expands_too_much(header->body_size, header->stored_size))
        return chunk_refuse(decoder, "times expansion of a chunk", CHUNK_MAX_EXPANSION, error);
    return 0;
}

static int next_sound_chunk(struct chunk_decoder *decoder, uint32_t *type, struct cursor *body,
                            bool *damaged, struct error *error)
{
    for (struct chunk_header header; find_header(decoder, &header, damaged);) {
        int result = check_limits(decoder, &header, error);
        if (result < 0)
            return result;

        uint8_t *stored = buffer_room(&decoder->stored, header.stored_size);
        uint8_t *bytes = buffer_room(&decoder->body, header.body_size);
        if (!stored || !bytes)
            return error_no_memory(error);
        if (!read_exactly(decoder, stored, header.stored_size))
            break;

        if (decoder->only_types &&
            (header.type >= 32 || !(decoder->only_types >> header.type & 1))) {
            *type = header.type;
            *body = cursor_over(bytes, 0);
            return 1;
        }

        /* A chunk seen before would count its samples twice. */
        if (header.sequence < decoder->sequence ||
            checksum(stored, header.stored_size) != header.stored_crc)
            result = -EBADMSG;
        else
            result =
                inflate_exactly(cursor_over(stored, header.stored_size), bytes, header.body_size);
        if (result == -ENOMEM)
            return error_no_memory(error);
        if (result < 0) {
            *damaged = true;
            continue;
        }
        *damaged |= header.sequence != decoder->sequence;
        decoder->sequence = header.sequence + 1;
        *type = header.type;
        *body = cursor_over(bytes, header.body_size);
        return 1;
    }
    return end_or_error(decoder, error);
}

int chunk_decode(struct chunk_decoder *decoder, uint32_t *type, struct cursor *body,
                 struct error *error)
{
    bool damaged = false;
    int result = next_sound_chunk(decoder, type, body, &damaged, error);

    decoder->damaged += damaged;
    return result;
}

void chunk_decoder_free(struct chunk_decoder *decoder)
{
    buffer_free(&decoder->stored);
    buffer_free(&decoder->body);
}
