#include "profiler/source/groups/group_counts.h"

#include "internal/cursor.h"

/* Keys are thread ids, or else the ids of counters with this bit set. */
#define KEY_OF_COUNTER (UINT64_C(1) << 63)

static uint64_t word_at(const uint8_t *bytes)
{
    struct cursor word = cursor_over(bytes, sizeof(uint64_t));

    return cursor_u64(&word);
}

static struct counter_owner *find_owner(const struct group_counts *counts, uint64_t key)
{
    uint32_t at = id_map_get(&counts->owner_by_key, key);

    return counts->owners.items && at != NO_ID ? &counts->owners.items[at] : NULL;
}

/* NULL when memory runs out. */
static struct known_counter *find_counter(struct group_counts *counts, uint64_t key, uint64_t id,
                                          uint64_t value)
{
    struct counter_owner *owner = find_owner(counts, key);

    if (!owner) {
        if (vec_push(&counts->owners, (struct counter_owner){0}) ||
            id_map_put(&counts->owner_by_key, key, (uint32_t)counts->owners.count - 1))
            return NULL;
        owner = &counts->owners.items[counts->owners.count - 1];
    }

    uint32_t at = id_map_get(&owner->counter_by_id, id);
    if (at == NO_ID) {
        struct known_counter added = {owner->started_elsewhere ? value : 0,
                                      counts->event_of(counts->context, id)};

        at = (uint32_t)owner->counters.count;
        if (vec_push(&owner->counters, added) || id_map_put(&owner->counter_by_id, id, at))
            return NULL;
    }
    return &owner->counters.items[at];
}

static void free_owner(struct counter_owner *owner)
{
    vec_free(&owner->counters);
    id_map_free(&owner->counter_by_id);
}

int group_counts_member(struct group_counts *counts, const struct record *group, size_t index,
                        bool per_thread, struct record *member)
{
    const struct record_counts *read = &group->sample.counts;
    const uint8_t *entry = read->entries + index * read->entry_size;
    uint64_t value = word_at(entry), id = word_at(entry + read->id_offset);
    struct known_counter *counter =
        find_counter(counts, per_thread ? (uint32_t)group->tid : id | KEY_OF_COUNTER, id, value);

    if (!counter)
        return -ENOMEM;
    *member = *group;
    member->event = counter->event;
    /* A count that fell belongs to a new thread with an old thread's id, whose exit we missed. */
    member->sample.period = value >= counter->value ? value - counter->value : value;
    if (counter->event == NO_ID)
        member->sample.period = 0;
    counter->value = value;
    return 0;
}

void group_counts_follow(struct group_counts *counts, const struct record *record)
{
    struct counter_owner *owner = find_owner(counts, (uint32_t)record->tid);

    if (!owner)
        return;
    if (record->kind == RECORD_FORK || record->kind == RECORD_EXIT) {
        free_owner(owner);
        *owner = (struct counter_owner){.has_exited = record->kind == RECORD_EXIT};
    }
    /* When another thread than the main one calls exec, it takes over the main thread's id. */
    if (record->kind == RECORD_NAME && record->name.by_exec && owner->has_exited)
        owner->started_elsewhere = true;
}

void group_counts_free(struct group_counts *counts)
{
    vec_for_each(owner, &counts->owners)
        free_owner(owner);
    vec_free(&counts->owners);
    id_map_free(&counts->owner_by_key);
}
