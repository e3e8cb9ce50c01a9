/*
 * A growable run of bytes, the cursor's counterpart for writing. A zeroed one is empty.
 * Running out of memory sets `failed` for good, so one check covers a run of writes.
 */
#ifndef PMC_INTERNAL_BUFFER_H
#define PMC_INTERNAL_BUFFER_H

#include <stdbool.h>
#include <string.h>

#include "internal/error.h"
#include "internal/vec.h"

struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Returns room for `extra` more bytes, or NULL. The caller adds what it fills to `size`. */
static inline uint8_t *buffer_room(struct buffer *buffer, size_t extra)
{
    if (buffer->failed || extra >= SIZE_MAX / 2 - buffer->size) {
        buffer->failed = true;
        return NULL;
    }
    /* One byte stays spare for the terminator of buffer_text. */
    if (buffer->size + extra >= buffer->capacity)
        buffer->bytes = vec_grown(buffer->bytes, &buffer->capacity, buffer->size + extra + 1, 1);
    buffer->failed = !buffer->bytes || buffer->size + extra >= buffer->capacity;
    return buffer->failed ? NULL : buffer->bytes + buffer->size;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    uint8_t *room = size ? buffer_room(buffer, size) : NULL;

    if (room) {
        memcpy(room, bytes, size);
        buffer->size += size;
    }
}

static inline void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

/* A little-endian integer of 1 to 8 bytes. */
static inline void buffer_uint(struct buffer *buffer, uint64_t value, size_t size)
{
    buffer_append(buffer, &value, size);
}

/* Unsigned LEB128. */
static inline void buffer_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *room = buffer_room(buffer, 10);
    size_t size = 0;

    if (!room)
        return;
    for (; value >= 0x80; value >>= 7)
        room[size++] = (uint8_t)(value | 0x80);
    room[size++] = (uint8_t)value;
    buffer->size += size;
}

/* A wrapped difference, zigzag-coded so that small steps either way stay short. */
static inline void buffer_delta(struct buffer *buffer, uint64_t difference)
{
    buffer_varint(buffer, (difference << 1) ^ (0 - (difference >> 63)));
}

PRINTF_LIKE(2) static inline void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *room = length > 0 ? (char *)buffer_room(buffer, (size_t)length) : NULL;
    if (!room)
        return;
    va_start(arguments, format);
    vsnprintf(room, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)length;
}

/* The contents as a C string, valid until the next write. */
static inline const char *buffer_text(struct buffer *buffer)
{
    if (!buffer->bytes)
        return "";
    buffer->bytes[buffer->size] = 0;
    return (const char *)buffer->bytes;
}

static inline void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

/* Frees it, and returns -ENOMEM if a write to it had failed, else 0. */
static inline int buffer_finish(struct buffer *buffer)
{
    bool failed = buffer->failed;

    buffer_free(buffer);
    return failed ? -ENOMEM : 0;
}

#endif
