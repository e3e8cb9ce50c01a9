/* A map from a 64-bit key to a 32-bit id. A zeroed one is empty. */
#ifndef PMC_INTERNAL_MAP_H
#define PMC_INTERNAL_MAP_H

#include "internal/hash.h"
#include "internal/vec.h"

/* Appends to a vector and its index together. Yields the new id, or NO_ID. */
#define ADD_INDEXED(table, index, hash, ...)                       \
    (vec_reserve(table, (table)->count + 1) ||                     \
             hash_index_add(index, hash, (uint32_t)(table)->count) \
         ? NO_ID                                                   \
         : ((table)->items[(table)->count] = (__VA_ARGS__), (uint32_t)(table)->count++))

struct id_map_entry {
    uint64_t key;
    uint32_t id;
};

struct id_map {
    VEC(struct id_map_entry) entries; /* in the order they were added */
    struct hash_index index;
};

static inline struct id_map_entry *id_map_entry(const struct id_map *map, uint64_t key)
{
    struct hash_probe probe = hash_probe(hash_mix(0, key));

    for (uint32_t at; (at = hash_index_next(&map->index, &probe)) < map->entries.count;)
        if (map->entries.items[at].key == key)
            return &map->entries.items[at];
    return NULL;
}

/* The key's id, or NO_ID. */
static inline uint32_t id_map_get(const struct id_map *map, uint64_t key)
{
    const struct id_map_entry *entry = id_map_entry(map, key);

    return entry ? entry->id : NO_ID;
}

/* Adds or replaces. Returns 0 or -ENOMEM. */
static inline int id_map_put(struct id_map *map, uint64_t key, uint32_t id)
{
    struct id_map_entry *entry = id_map_entry(map, key);

    if (entry) {
        entry->id = id;
        return 0;
    }
    if (vec_push(&map->entries, (struct id_map_entry){.key = key, .id = id}))
        return -ENOMEM;
    return hash_index_add(&map->index, hash_mix(0, key), (uint32_t)map->entries.count - 1);
}

static inline void id_map_free(struct id_map *map)
{
    vec_free(&map->entries);
    hash_index_free(&map->index);
}

#endif
