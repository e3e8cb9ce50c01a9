/* zlib's jobs, by libdeflate if it is there. A layer that includes this uses both dep_ targets. */
#ifndef PMC_INTERNAL_INFLATE_H
#define PMC_INTERNAL_INFLATE_H

#include <errno.h>
#include <zlib.h>

#if HAVE_DEFLATE
#include <libdeflate.h>
#endif

#include "internal/cursor.h"

/* Returns 0, -ENOMEM, or -EBADMSG unless the stream is sound and holds exactly `size` bytes. */
static inline int inflate_exactly(struct cursor from, uint8_t *to, size_t size)
{
#if HAVE_DEFLATE
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();

    if (!decompressor)
        return -ENOMEM;
    bool inflated = libdeflate_zlib_decompress(decompressor, from.at, from.left, to, size, NULL) ==
                    LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return inflated ? 0 : -EBADMSG;
#else
    uLongf length = size;
    int status = uncompress(to, &length, from.at, from.left);

    if (status == Z_MEM_ERROR)
        return -ENOMEM;
    return status == Z_OK && length == size ? 0 : -EBADMSG;
#endif
}

/* The CRC-32 of some bytes followed by `more`, given that of the first. */
static inline uint32_t checksum_extend(uint32_t checksum, struct cursor more)
{
    if (!more.left)
        return checksum;
#if HAVE_DEFLATE
    return libdeflate_crc32(checksum, more.at, more.left);
#else
    return (uint32_t)crc32_z(checksum, more.at, more.left);
#endif
}

#endif
