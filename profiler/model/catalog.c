#include "profiler/model/catalog.h"

#include "internal/clock.h"
#include "internal/map.h"

struct catalog *catalog_new(void)
{
    struct catalog *catalog = calloc(1, sizeof(*catalog));

    if (catalog && catalog_string(catalog, "") == NO_ID) {
        catalog_free(catalog);
        return NULL;
    }
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    vec_for_each(text, &catalog->strings)
        free(*text);
    vec_free(&catalog->strings);
    vec_free(&catalog->facts);
    vec_free(&catalog->events);
    vec_free(&catalog->modules);
    vec_free(&catalog->functions);
    vec_free(&catalog->locations);
    vec_free(&catalog->source_frames);
    vec_free(&catalog->stacks);
    vec_free(&catalog->threads);
    vec_free(&catalog->processes);
    vec_free(&catalog->marks);
    vec_free(&catalog->revised_locations);
    notices_free(&catalog->notices);
    hash_index_free(&catalog->string_index);
    hash_index_free(&catalog->function_index);
    hash_index_free(&catalog->stack_index);
    hash_index_free(&catalog->thread_index);
    free(catalog);
}

string_id catalog_string(struct catalog *catalog, const char *text)
{
    size_t length = strnlen(text, NAME_MAX_BYTES);
    uint64_t hash = hash_bytes(text, length);
    struct hash_probe probe = hash_probe(hash);
    string_id id;

    while ((id = hash_index_next(&catalog->string_index, &probe)) < catalog->strings.count)
        if (strncmp(catalog->strings.items[id], text, NAME_MAX_BYTES) == 0)
            return id;

    char *copy = strndup(text, length);
    id = copy ? ADD_INDEXED(&catalog->strings, &catalog->string_index, hash, copy) : NO_ID;
    if (id == NO_ID)
        free(copy);
    return id;
}

uint32_t catalog_function(struct catalog *catalog, string_id name, uint32_t module)
{
    uint64_t hash = hash_mix(name, module);
    struct hash_probe probe = hash_probe(hash);

    if (name == NO_ID)
        return NO_ID;
    for (uint32_t id; (id = hash_index_next(&catalog->function_index, &probe)) != NO_ID;) {
        const struct function *known = &catalog->functions.items[id];

        if (known->name == name && known->module == module)
            return id;
    }
    return ADD_INDEXED(&catalog->functions, &catalog->function_index, hash,
                       (struct function){.name = name, .module = module});
}

uint32_t catalog_unnamed_function(struct catalog *catalog, string_id label, uint32_t module)
{
    uint32_t id = catalog_function(catalog, label, module);

    if (id != NO_ID)
        catalog->functions.items[id].is_unnamed = true;
    return id;
}

uint32_t catalog_stack(struct catalog *catalog, uint32_t parent, uint32_t location)
{
    /* Most nodes were added right after their parent, and finding them there misses no cache. */
    uint32_t next = parent + 1;

    if (next < catalog->stacks.count && catalog->stacks.items[next].parent == parent &&
        catalog->stacks.items[next].location == location)
        return next;

    uint64_t hash = hash_mix(parent, location);
    struct hash_probe probe = hash_probe(hash);

    for (uint32_t id; (id = hash_index_next(&catalog->stack_index, &probe)) != NO_ID;) {
        const struct stack_node *known = &catalog->stacks.items[id];

        if (known->parent == parent && known->location == location)
            return id;
    }
    return ADD_INDEXED(&catalog->stacks, &catalog->stack_index, hash,
                       (struct stack_node){.parent = parent, .location = location});
}

uint32_t catalog_thread(struct catalog *catalog, const struct thread_info *thread)
{
    uint64_t hash = hash_bytes(thread, sizeof(*thread));
    struct hash_probe probe = hash_probe(hash);

    if (thread->name == NO_ID || thread->process_name == NO_ID)
        return NO_ID;
    for (uint32_t id; (id = hash_index_next(&catalog->thread_index, &probe)) != NO_ID;)
        if (memcmp(&catalog->threads.items[id], thread, sizeof(*thread)) == 0)
            return id;
    return ADD_INDEXED(&catalog->threads, &catalog->thread_index, hash, *thread);
}

/* Counters are switched and read one after another, so their times always differ a little. */
double event_scale(const struct event_info *event)
{
    const struct counter_times *times = &event->totals.times;
    const double least_scale = 1.02, least_gap = 1e6;
    double scale = times->running ? (double)times->enabled / (double)times->running : 1;

    return scale >= least_scale && (double)(times->enabled - times->running) >= least_gap ? scale
                                                                                          : 1;
}

const char *catalog_rate_advice(const struct catalog *catalog, const struct event_info *event,
                                bool is_faster)
{
    const char *name = catalog_text(catalog, event->name);

    /* A rate in the event's name outranks -F and -c. */
    if (strstr(name, "freq="))
        return is_faster ? "raise the event's freq=" : "lower the event's freq=";
    if (strstr(name, "period="))
        return is_faster ? "lower the event's period=" : "raise the event's period=";
    if (event->frequency)
        return is_faster ? "raise -F" : "lower -F";
    return is_faster ? "lower -c" : "raise -c";
}

uint32_t catalog_event(struct catalog *catalog, const struct event_info *event)
{
    if (event->name == NO_ID || event->unit == NO_ID)
        return NO_ID;
    vec_for_each(known, &catalog->events) {
        if (known->name != event->name)
            continue;
        known->user_only |= event->user_only;
        known->totals.lost += event->totals.lost;
        known->totals.throttled += event->totals.throttled;
        known->totals.counted += event->totals.counted;
        known->totals.times.enabled += event->totals.times.enabled;
        known->totals.times.running += event->totals.times.running;
        known->totals.times.uncovered += event->totals.times.uncovered;
        known->totals.has_counted &= event->totals.has_counted;
        return (uint32_t)(known - catalog->events.items);
    }
    return vec_push(&catalog->events, *event) ? NO_ID : (uint32_t)catalog->events.count - 1;
}

uint32_t catalog_add_stack(struct catalog *catalog, uint32_t parent, uint32_t location)
{
    struct stack_node node = {.parent = parent, .location = location};

    return vec_push(&catalog->stacks, node) ? NO_ID : (uint32_t)catalog->stacks.count - 1;
}

uint32_t catalog_add_module(struct catalog *catalog, const struct module_info *module)
{
    if (module->path == NO_ID || module->name == NO_ID || module->build_id == NO_ID ||
        module->problem == NO_ID || vec_push(&catalog->modules, *module))
        return NO_ID;
    return (uint32_t)catalog->modules.count - 1;
}

uint32_t catalog_add_location(struct catalog *catalog, uint32_t module, uint64_t address,
                              uint32_t function)
{
    struct location location = {.address = address, .module = module, .function = function};

    if (function == NO_ID || vec_push(&catalog->locations, location))
        return NO_ID;
    return (uint32_t)catalog->locations.count - 1;
}

int catalog_revise_location(struct catalog *catalog, uint32_t location,
                            const struct source_frame *frames, size_t count)
{
    struct location *revised = &catalog->locations.items[location];
    size_t first = catalog->source_frames.count;

    if (vec_reserve(&catalog->source_frames, first + count) ||
        vec_push(&catalog->revised_locations, location))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        catalog->source_frames.items[catalog->source_frames.count++] = frames[i];
    revised->function = frames[count - 1].function;
    revised->first_source_frame = (uint32_t)first;
    revised->source_frame_count = (uint32_t)count;
    return 0;
}

int catalog_add_fact(struct catalog *catalog, const char *key, const char *value)
{
    struct fact fact = {catalog_string(catalog, key), catalog_string(catalog, value)};

    if (fact.key == NO_ID || fact.value == NO_ID)
        return -ENOMEM;
    vec_for_each(known, &catalog->facts)
        if (known->key == fact.key)
            return 0;
    return vec_push(&catalog->facts, fact);
}

const char *catalog_fact(const struct catalog *catalog, const char *key)
{
    vec_for_each(fact, &catalog->facts)
        if (strcmp(catalog_text(catalog, fact->key), key) == 0)
            return catalog_text(catalog, fact->value);
    return "";
}

bool catalog_has_kernel_addresses(const struct catalog *catalog)
{
    vec_for_each(location, &catalog->locations)
        if (location->address && catalog->modules.items[location->module].kind == MODULE_KERNEL)
            return true;
    return false;
}

int catalog_add_process(struct catalog *catalog, const struct process_info *process)
{
    return process->name == NO_ID || process->arguments == NO_ID
               ? -ENOMEM
               : vec_push(&catalog->processes, *process);
}

int catalog_add_mark(struct catalog *catalog, uint64_t time, enum mark_kind kind, const char *text)
{
    struct mark mark = {time, kind, catalog_string(catalog, text)};

    return mark.text == NO_ID ? -ENOMEM : vec_push(&catalog->marks, mark);
}

uint64_t catalog_paused_time(const struct catalog *catalog, size_t first, uint64_t end)
{
    uint64_t paused = 0, time = 0;
    bool is_paused = false;

    for (size_t i = first; i < catalog->marks.count; i++) {
        const struct mark *mark = &catalog->marks.items[i];

        if (mark->kind == MARK_TEXT || mark->time < time || mark->time > end)
            continue;
        paused += is_paused ? mark->time - time : 0;
        time = mark->time;
        is_paused = mark->kind == MARK_PAUSE;
    }
    return paused + (is_paused ? end - time : 0);
}

void catalog_forget_stack_index(struct catalog *catalog)
{
    hash_index_free(&catalog->stack_index);
}

void catalog_start_stack_epoch(struct catalog *catalog)
{
    catalog->stacks.count = 0;
    hash_index_free(&catalog->stack_index);
    catalog->stack_epoch++;
}
