/*
 * Nearly every recording has a few frames in the C library, and inflating its debug information
 * would cost a short one more than all else. So inflated files are kept in the runtime directory.
 */
#ifndef PMC_SYMBOLIZE_ELF_INFLATED_CACHE_H
#define PMC_SYMBOLIZE_ELF_INFLATED_CACHE_H

#include "symbolize/elf/image.h"

/* Less is inflated about as soon as a copy is opened. */
#define INFLATED_CACHE_LEAST_BYTES (256 << 10)

struct inflated_key {
    const char *build_id;
    uint32_t origin; /* the checksum of all that the file was made from */
    uint64_t size;
};

/* NULL unless there is a copy with this key and every byte of it is right. */
struct image *inflated_cache_load(const struct inflated_key *key);

/* Does nothing where there is no room. */
void inflated_cache_save(const struct inflated_key *key, const struct image *inflated);

#endif
