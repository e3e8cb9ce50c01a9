#include "profiler/model/merge.h"

/* By the part's id, the merged catalog's. */
typedef VEC(uint32_t) id_list;

struct merger {
    struct catalog *catalog;
    const struct catalog *part;
    struct hash_index module_index, location_index;
    id_list strings, events, modules, functions, locations, stacks, threads;
    VEC(struct source_frame) frames; /* of the location being added */
};

struct merger *merger_new(struct catalog *catalog)
{
    struct merger *merger = calloc(1, sizeof(*merger));

    if (merger)
        merger->catalog = catalog;
    return merger;
}

void merger_free(struct merger *merger)
{
    if (!merger)
        return;

    id_list *lists[] = {&merger->strings,   &merger->events, &merger->modules, &merger->functions,
                        &merger->locations, &merger->stacks, &merger->threads};
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        vec_free(lists[i]);
    hash_index_free(&merger->module_index);
    hash_index_free(&merger->location_index);
    vec_free(&merger->frames);
    free(merger);
}

static uint32_t add_string(struct merger *merger, size_t id)
{
    return catalog_string(merger->catalog, merger->part->strings.items[id]);
}

static uint32_t add_event(struct merger *merger, size_t id)
{
    struct event_info event = merger->part->events.items[id];

    event.name = merger->strings.items[event.name];
    event.unit = merger->strings.items[event.unit];
    return catalog_event(merger->catalog, &event);
}

static uint32_t add_module(struct merger *merger, size_t id)
{
    struct module_info module = merger->part->modules.items[id];
    const uint32_t *strings = merger->strings.items;

    module.path = strings[module.path];
    module.name = strings[module.name];
    module.build_id = strings[module.build_id];
    module.problem = strings[module.problem];

    uint64_t hash =
        hash_mix(hash_mix(module.path, module.name), module.build_id ^ module.code_checksum);
    struct hash_probe probe = hash_probe(hash);
    uint32_t known;
    while ((known = hash_index_next(&merger->module_index, &probe)) != NO_ID)
        if (is_same_module(&merger->catalog->modules.items[known], &module))
            return known;
    known = catalog_add_module(merger->catalog, &module);
    return known == NO_ID || hash_index_add(&merger->module_index, hash, known) ? NO_ID : known;
}

static uint32_t add_function(struct merger *merger, size_t id)
{
    const struct function *function = &merger->part->functions.items[id];

    return (function->is_unnamed ? catalog_unnamed_function : catalog_function)(
        merger->catalog, merger->strings.items[function->name],
        merger->modules.items[function->module]);
}

static bool is_known_location(const struct merger *merger, const struct location *location,
                              uint32_t id)
{
    const struct location *known = &merger->catalog->locations.items[id];
    size_t count = merger->frames.count;

    return known->address == location->address && known->module == location->module &&
           known->function == location->function && known->source_frame_count == count &&
           (!count || memcmp(&merger->catalog->source_frames.items[known->first_source_frame],
                             merger->frames.items, count * sizeof(struct source_frame)) == 0);
}

static uint32_t add_location(struct merger *merger, size_t id)
{
    struct location location = merger->part->locations.items[id];

    location.module = merger->modules.items[location.module];
    location.function = merger->functions.items[location.function];
    merger->frames.count = 0;

    uint64_t hash = hash_mix(location.address, location.function);
    for (uint32_t i = 0; i < location.source_frame_count; i++) {
        struct source_frame frame =
            merger->part->source_frames.items[location.first_source_frame + i];

        frame.function = merger->functions.items[frame.function];
        frame.file = merger->strings.items[frame.file];
        hash = hash_mix(hash, frame.line);
        if (vec_push(&merger->frames, frame))
            return NO_ID;
    }

    struct hash_probe probe = hash_probe(hash);
    uint32_t known;
    while ((known = hash_index_next(&merger->location_index, &probe)) != NO_ID)
        if (is_known_location(merger, &location, known))
            return known;
    known =
        catalog_add_location(merger->catalog, location.module, location.address, location.function);
    if (known == NO_ID || hash_index_add(&merger->location_index, hash, known) ||
        (merger->frames.count &&
         catalog_revise_location(merger->catalog, known, merger->frames.items,
                                 merger->frames.count)))
        return NO_ID;
    return known;
}

static uint32_t add_stack(struct merger *merger, size_t id)
{
    const struct stack_node *node = &merger->part->stacks.items[id];

    return catalog_stack(merger->catalog,
                         node->parent == NO_ID ? NO_ID : merger->stacks.items[node->parent],
                         merger->locations.items[node->location]);
}

static uint32_t add_thread(struct merger *merger, size_t id)
{
    struct thread_info thread = merger->part->threads.items[id];

    thread.name = merger->strings.items[thread.name];
    thread.process_name = merger->strings.items[thread.process_name];
    return catalog_thread(merger->catalog, &thread);
}

static inline bool add_table(struct merger *merger, id_list *ids, size_t count,
                             uint32_t (*add)(struct merger *merger, size_t id))
{
    if (vec_reserve(ids, count))
        return false;
    for (ids->count = 0; ids->count < count; ids->count++)
        if ((ids->items[ids->count] = add(merger, ids->count)) == NO_ID)
            return false;
    return true;
}

int merger_add(struct merger *merger, const struct catalog *part)
{
    merger->part = part;

    bool is_added = add_table(merger, &merger->strings, part->strings.count, add_string) &&
                    add_table(merger, &merger->events, part->events.count, add_event) &&
                    add_table(merger, &merger->modules, part->modules.count, add_module) &&
                    add_table(merger, &merger->functions, part->functions.count, add_function) &&
                    add_table(merger, &merger->locations, part->locations.count, add_location) &&
                    add_table(merger, &merger->stacks, part->stacks.count, add_stack) &&
                    add_table(merger, &merger->threads, part->threads.count, add_thread);
    merger->catalog->incomplete |= part->incomplete;
    merger->part = NULL;
    return is_added ? 0 : -ENOMEM;
}

void merger_translate(const struct merger *merger, struct sample *sample)
{
    sample->event = merger->events.items[sample->event];
    sample->stack = merger->stacks.items[sample->stack];
    sample->thread = merger->threads.items[sample->thread];
}
