#include "profiler/source/timer/code_mappings.h"

#include "internal/clock.h"
#include "profiler/source/proc/proc_scan.h"

#define PAUSE_FACTOR 25

struct mappings_update {
    struct tracees *tracees;
    const struct traced_process *process;
    uint64_t time;
    VEC(struct known_mapping) code;
    bool has_news;
};

static const struct known_mapping *find(const struct traced_process *process, uint64_t address)
{
    size_t before = vec_count_up_to(&process->code, start, address);

    return before && address < process->code.items[before - 1].end
               ? &process->code.items[before - 1]
               : NULL;
}

bool code_mappings_hold(const struct traced_process *process, uint64_t address)
{
    return find(process, address);
}

/* A mapping that finds no room in the ring is left out of the list, and so is reported later. */
static int note_mapping(void *context, const struct record *record, struct error *error)
{
    struct mappings_update *update = context;
    const struct record_map *map = &record->map;
    const struct known_mapping *known = find(update->process, map->start);
    struct known_mapping mapping = {
        .start = map->start,
        .end = map->start + map->length,
        .identity = hash_mix(hash_mix(hash_bytes(map->path, strlen(map->path)), map->inode),
                             map->file_offset),
    };

    if (!known || memcmp(known, &mapping, sizeof(mapping)) != 0) {
        struct channel_entry entry = {.repeats = 1, .record = *record};

        entry.record.time = update->time;
        update->has_news = true;
        if (!channel_push(update->tracees->channel, &entry))
            return 0;
    }
    return vec_push(&update->code, mapping) ? error_no_memory(error) : 0;
}

void code_mappings_update(struct tracees *tracees, struct tracee *tracee, uint64_t time)
{
    struct traced_process *process = tracee->process;
    struct mappings_update update = {.tracees = tracees, .process = process, .time = time};
    struct proc_scan scan = {.handle = note_mapping, .context = &update};
    uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct error ignored;

    proc_scan_mappings(&scan, process->pid, tracee->tid, &ignored);
    vec_free(&process->code);
    memcpy(&process->code, &update.code, sizeof(update.code));
    process->next_look = time + PAUSE_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began);
    /* The recorder opens each file at once, before it can be deleted or rebuilt. */
    if (update.has_news)
        channel_wake(tracees->channel);
}
