/*
 * A hash index over items that live in the caller's own array: it maps a hash to the positions
 * that may hold the key, and the caller compares. A zeroed index is empty.
 *
 *     struct hash_probe probe = hash_probe(hash);
 *     for (uint32_t id; (id = hash_index_next(&index, &probe)) != NO_ID;)
 *         if (same_key(&items[id], key))
 *             return id;
 */
#ifndef PMC_INTERNAL_HASH_H
#define PMC_INTERNAL_HASH_H

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define NO_ID UINT32_MAX

static inline uint64_t hash_mix(uint64_t seed, uint64_t value)
{
    uint64_t mixed = (seed * 0xff51afd7ed558ccdULL ^ value) * 0x9e3779b97f4a7c15ULL;

    return mixed ^ (mixed >> 32);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t hash = size;
    uint64_t word;

    for (; size >= sizeof(word); at += sizeof(word), size -= sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        hash = hash_mix(hash, word);
    }
    word = 0;
    if (size)
        memcpy(&word, at, size);
    return hash_mix(hash, word);
}

struct hash_slot {
    uint32_t hash;
    uint32_t id_plus_one; /* 0 marks an empty slot */
};

struct hash_index {
    struct hash_slot *slots;
    uint32_t capacity; /* a power of two, and always more than count */
    uint32_t count;
};

struct hash_probe {
    uint32_t hash;
    uint32_t position;
};

static inline struct hash_probe hash_probe(uint64_t hash)
{
    return (struct hash_probe){.hash = (uint32_t)hash, .position = (uint32_t)hash};
}

/* The next id that was added with this hash, or NO_ID. */
static inline uint32_t hash_index_next(const struct hash_index *index, struct hash_probe *probe)
{
    if (!index->count)
        return NO_ID;
    for (;;) {
        struct hash_slot slot = index->slots[probe->position++ & (index->capacity - 1)];

        if (!slot.id_plus_one || slot.hash == probe->hash)
            return slot.id_plus_one - 1;
    }
}

static inline void hash_index_place(struct hash_index *index, struct hash_slot slot)
{
    uint32_t position = slot.hash;

    while (index->slots[position & (index->capacity - 1)].id_plus_one)
        position++;
    index->slots[position & (index->capacity - 1)] = slot;
    index->count++;
}

/* Returns 0 or -ENOMEM. */
static inline int hash_index_add(struct hash_index *index, uint64_t hash, uint32_t id)
{
    if (index->count >= index->capacity / 4 * 3) {
        struct hash_index grown = {.capacity = index->capacity ? index->capacity * 2 : 16};

        grown.slots = grown.capacity ? calloc(grown.capacity, sizeof(*grown.slots)) : NULL;
        if (!grown.slots)
            return -ENOMEM;
        for (uint32_t i = 0; i < index->capacity; i++)
            if (index->slots[i].id_plus_one)
                hash_index_place(&grown, index->slots[i]);
        free(index->slots);
        *index = grown;
    }
    hash_index_place(index, (struct hash_slot){.hash = (uint32_t)hash, .id_plus_one = id + 1});
    return 0;
}

/* Removes the id that hash_index_next just returned for this probe. */
static inline void hash_index_remove(struct hash_index *index, const struct hash_probe *probe)
{
    uint32_t mask = index->capacity - 1;
    uint32_t hole = probe->position - 1;

    /* Pull back each later entry of the run that the hole would cut off from its home slot. */
    for (uint32_t next = hole + 1; index->slots[next & mask].id_plus_one; next++) {
        struct hash_slot slot = index->slots[next & mask];

        if (((next - slot.hash) & mask) >= next - hole) {
            index->slots[hole & mask] = slot;
            hole = next;
        }
    }
    index->slots[hole & mask].id_plus_one = 0;
    index->count--;
}

static inline void hash_index_free(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}

#endif
