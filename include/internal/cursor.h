/*
 * The checked reader under every parser. Values are little-endian and need no alignment.
 * A read past the end yields zero and sets `failed` for good, so one check covers a run of reads.
 */
#ifndef PMC_INTERNAL_CURSOR_H
#define PMC_INTERNAL_CURSOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "pmcprof runs on little-endian machines only"
#endif

struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.at = bytes, .left = size};
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
}

/* Steps over `size` bytes and returns where they start, or NULL when there are fewer. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor->at;

    if (cursor->failed || size > cursor->left) {
        cursor_fail(cursor);
        return NULL;
    }
    if (size) {
        cursor->at += size;
        cursor->left -= size;
    }
    return start;
}

/* As cursor_take, for `count` items whose total size may overflow. */
static inline const uint8_t *cursor_take_array(struct cursor *cursor, uint64_t count, size_t each)
{
    return cursor_take(cursor, count > cursor->left / each ? UINT64_MAX : count * each);
}

/* A cursor over the next `size` bytes, which `cursor` steps over. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);

    return cursor->failed ? (struct cursor){.failed = true} : cursor_over(start, size);
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    uint64_t value = 0;

    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_uint(cursor, 8);
}

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && cursor->left; shift += 7) {
        uint8_t byte = *cursor->at++;

        cursor->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* Signed LEB128. */
static inline int64_t cursor_signed_varint(struct cursor *cursor)
{
    size_t before = cursor->left;
    uint64_t value = cursor_varint(cursor);
    size_t bits = 7 * (before - cursor->left);
    uint64_t sign = !cursor->failed && bits && bits < 64 ? UINT64_C(1) << (bits - 1) : 0;

    return (int64_t)((value ^ sign) - sign);
}

/* A zigzag-coded difference, to be added with wrap-around. */
static inline uint64_t cursor_delta(struct cursor *cursor)
{
    uint64_t coded = cursor_varint(cursor);

    return (coded >> 1) ^ (0 - (coded & 1));
}

/* A NUL-terminated string, or "" when the terminator is missing. */
static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *end = cursor->left ? memchr(cursor->at, 0, cursor->left) : NULL;

    if (!end) {
        cursor_fail(cursor);
        return "";
    }
    return (const char *)cursor_take(cursor, (uint64_t)(end - cursor->at) + 1);
}

#endif
