#include "profiler/capture/perf_import.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "notice/recordings.h"
#include "profiler/resolve/resolver.h"
#include "profiler/source/perf_data/events.h"
#include "profiler/source/perf_data/machine.h"
#include "profiler/source/perf_data/order.h"
#include "profiler/source/perf_data/samples.h"

struct import {
    const struct input_options *options;
    struct catalog *catalog;
    struct sink *sink;

    struct perf_file file;
    struct perf_header header;
    struct perf_order order;
    struct perf_samples samples; /* reads from `order` */
    struct recorded_kernel kernel;
    struct perf_events events;
    struct resolver *resolver;  /* made once the kernel's mappings, which come first, are known */
    struct id_map mapped_files; /* a listed path and a device, to a hash of the first inode seen */
    uint64_t sample_count;
};

bool perf_data_has_magic(const char *head)
{
    /* Before perf 3.4 the magic was PERFFILE. */
    static const char *const magics[] = {"PERFILE2", "2ELIFREP", "PERFFILE"};

    for (size_t i = 0; i < ARRAY_COUNT(magics); i++)
        if (memcmp(head, magics[i], PERF_MAGIC_SIZE) == 0)
            return true;
    return false;
}

bool perf_data_is_directory(const char *path)
{
    char main_part[PATH_MAX];
    struct stat status;

    snprintf(main_part, sizeof(main_part), "%s/data", path);
    if (stat(main_part, &status) || !S_ISREG(status.st_mode))
        return false;

    FILE *file = fopen(main_part, "rbe");
    char head[PERF_MAGIC_SIZE];
    bool is_perfs = file && fread(head, sizeof(head), 1, file) == 1 && perf_data_has_magic(head);
    if (file)
        fclose(file);
    return is_perfs;
}

static int start_resolver(struct import *import)
{
    struct resolver_options options = {
        .kernel_arch = perf_machine_arch(&import->header),
        .search = import->options->search,
    };
    struct stat status;

    options.search.targets_are_live = false;
    if (fstat(fileno(import->file.stream), &status) == 0 && S_ISREG(status.st_mode))
        options.search.recorded_until = (uint64_t)status.st_mtime;
    options.search.times_are_monotonic =
        import->header.events.count && import->header.events.items[0].attr.use_clockid &&
        import->header.events.items[0].attr.clockid == CLOCK_MONOTONIC;
    perf_machine_identify(&import->kernel, &import->header, &options.search);
    import->resolver = resolver_new(import->catalog, import->sink, &options);
    return import->resolver ? 0 : -ENOMEM;
}

static int enter_events(struct import *import)
{
    size_t known = import->events.entered.count;
    int result = perf_events_enter(&import->events);

    for (size_t i = known; result == 0 && i < import->events.entered.count; i++)
        result =
            resolver_add_event(import->resolver, import->events.entered.items[i].catalog_event);
    return result;
}

static uint64_t statx_time_ns(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* `perf inject --jit` writes a file for each function, and makes up a mapping of it. */
static bool is_injected(const char *path)
{
    return fnmatch("jitted-*.so", file_base_name(path), 0) == 0;
}

/*
 * perf reads build ids when it has finished recording, from whatever is at each path by then. Where
 * that changed in the meantime, the mappings' inodes are better evidence.
 */
static void drop_outdated_build_ids(struct import *import)
{
    struct statx recording;
    struct stat file;

    if (statx(fileno(import->file.stream), "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME,
              &recording) ||
        !(recording.stx_mask & STATX_BTIME) || import->file.is_spooled ||
        !perf_machine_is_this_host(&import->header))
        return;
    vec_for_each(entry, &import->header.build_ids)
        if (!is_injected(entry->path) && stat(entry->path, &file) == 0 &&
            timespec_ns(file.st_mtim) > statx_time_ns(recording.stx_btime) &&
            timespec_ns(file.st_mtim) < statx_time_ns(recording.stx_mtime))
            entry->size = 0;
}

/* Warns when two different files ran under one path, for which perf lists one build id. */
static int note_second_file(struct import *import, const struct perf_build_id *listed,
                            const struct record_map *map)
{
    uint64_t place = hash_mix(hash_mix((uintptr_t)listed, map->device_major), map->device_minor);
    uint32_t file = (uint32_t)hash_mix(map->inode, map->inode_generation) >> 1;
    uint32_t earlier = id_map_get(&import->mapped_files, place);

    /* The mappings that perf makes up have no generation. */
    if (!map->inode_generation || earlier == file)
        return 0;
    if (earlier == NO_ID)
        return id_map_put(&import->mapped_files, place, file);
    return notices_add(&import->catalog->notices,
                       NOTICE(notice_one_build_id_for_several, .subject = map->path));
}

static int add_build_id(struct import *import, struct record_map *map)
{
    bool is_compat_vdso = strcmp(map->path, "[vdso]") == 0 && map->start <= UINT32_MAX &&
                          perf_header_build_id(&import->header, "[vdso32]");
    const struct perf_build_id *listed =
        perf_header_build_id(&import->header, is_compat_vdso ? "[vdso32]" : map->path);

    if (is_injected(map->path))
        map->inode_generation = 0;
    if (!listed || map->build_id_size)
        return 0;
    memcpy(map->build_id, listed->bytes, listed->size);
    map->build_id_size = listed->size;
    return note_second_file(import, listed, map);
}

static int handle_record(struct import *import, struct record *record, struct error *error)
{
    if (record->kind == RECORD_MAP && record->in_kernel)
        return perf_machine_add_kernel_map(&import->kernel, &record->map) ? error_no_memory(error)
                                                                          : 0;
    if (!import->resolver && start_resolver(import))
        return error_no_memory(error);

    bool needs_event = record->kind == RECORD_SAMPLE || record->kind == RECORD_LOST ||
                       record->kind == RECORD_THROTTLE;
    if ((record->kind == RECORD_MAP && add_build_id(import, &record->map)) ||
        (needs_event && enter_events(import)))
        return error_no_memory(error);

    if (record->kind == RECORD_LOST) {
        perf_events_note_loss(&import->events, record);
        return 0;
    }
    import->sample_count += record->kind == RECORD_SAMPLE;
    return resolver_handle(import->resolver, record, error);
}

/* Describes what is wrong with the file as a whole, if anything is. */
static bool find_damage(const struct import *import, struct error *damage)
{
    const struct perf_stream *stream = &import->order.stream;
    const struct perf_header *header = &import->header;
    const char *name = import->file.name;

    if (stream->end == PERF_END_BAD_SIZE)
        error_describe(damage,
                       "%s is damaged: a record near byte %" PRIu64 " has an impossible "
                       "type or size",
                       name, stream->plain.position);
    else if (stream->end == PERF_END_BAD_COMPRESSION)
        error_describe(damage,
                       "%s is damaged: the compressed record before byte %" PRIu64
                       " cannot be unpacked",
                       name, stream->plain.position);
    else if (!header->is_pipe && !header->data_size)
        error_describe(damage, "%s is unfinished: perf was killed, or is still writing it", name);
    else if (stream->end == PERF_END_CUT)
        error_describe(damage, "%s is cut short: its records end at byte %" PRIu64, name,
                       stream->plain.position);
    else if (header->unreadable_features)
        error_describe(damage,
                       "%s is cut short or damaged where it lists its build ids, event "
                       "names and machine",
                       name);
    else if (import->order.omitted.damaged_records)
        error_describe(damage, "%s is damaged", name);
    else
        return false;
    return true;
}

static bool can_tell_events_apart(const struct perf_header *header)
{
    return header->events.count == 1 ||
           header->events.items[0].attr.sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER);
}

static int note_omissions(struct import *import)
{
    const struct perf_omissions *omitted = &import->order.omitted;
    const struct {
        uint64_t count;
        const char *what;
    } counts[] = {
        {omitted->damaged_records, "records that do not fit their layout were skipped"},
        {omitted->stray_samples, "samples that belong to none of its events were skipped"},
        {can_tell_events_apart(&import->header) ? 0 : import->sample_count,
         "samples do not say which event they belong to, and all count for the first"},
        {omitted->unknown_records, "records of unknown types were skipped"},
        {import->header.unknown_features, "header features of unknown types were skipped"},
        {omitted->trace_records, "blocks of hardware trace were skipped, which 'perf inject "
                                 "--itrace' can turn into samples"},
        {omitted->late_records, "records of mappings and tasks were too far out of order, so "
                                "some samples may be misnamed; 'perf inject' can sort the file"},
        {import->samples.guest_samples,
         "samples taken in a virtual machine are shown as [unknown]"},
        {perf_events_settle_losses(&import->events),
         "records of mappings and tasks were lost, so some samples may lack names; record with a "
         "larger -m"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(counts); i++)
        if (counts[i].count &&
            notices_add(&import->catalog->notices,
                        NOTICE(notice_records_skipped, .subject = import->file.name,
                               .detail = counts[i].what, .figures = {counts[i].count})))
            return -ENOMEM;
    return 0;
}

static int refuse_other_kinds(const struct import *import, struct error *error)
{
    const char *name = import->file.name;

    if (import->header.is_directory_part)
        return error_set(error, ENOTSUP,
                         "%s is part of a directory-format perf recording; join the parts with "
                         "'perf inject -i DIRECTORY -o - > FILE'",
                         name);
    if (import->header.holds_counts)
        return error_set(error, ENOTSUP,
                         "%s holds counts from 'perf stat record' and no samples; read it with "
                         "'perf stat report'",
                         name);
    return 0;
}

static int finish(struct import *import, struct error *error)
{
    struct error damage;
    bool is_damaged = find_damage(import, &damage);

    if (is_damaged && !import->sample_count)
        return error_set(error, EBADMSG,
                         "%s, and no sample can be read; copy it again, or record "
                         "again",
                         damage.message);
    if (!import->header.events.count)
        return error_set(error, EBADMSG, "%s ends before it lists any event; record again",
                         import->file.name);
    import->catalog->incomplete |= is_damaged;
    if ((is_damaged && notices_add(&import->catalog->notices,
                                   NOTICE(notice_perf_data_damaged, .detail = damage.message,
                                          .figures = {import->sample_count}))) ||
        (!import->resolver && start_resolver(import)) || enter_events(import) ||
        note_omissions(import) || perf_machine_add_facts(&import->header, import->catalog))
        return error_no_memory(error);

    int result = resolver_seal(import->resolver, 0, error);
    return result ? result
                  : resolver_name(import->resolver, !import->options->skip_lines,
                                  import->options->progress, error);
}

static int read_records(struct import *import, struct error *error)
{
    struct record_source *source = &import->samples.source;
    struct record record;
    int result;

    drop_outdated_build_ids(import);
    perf_order_init(&import->order, &import->file, &import->header, import->options->progress);
    perf_samples_init(&import->samples, &import->order.source, &import->header);
    while ((result = source->next(source, &record, error)) == SOURCE_RECORD)
        if ((result = handle_record(import, &record, error)) < 0)
            break;
    /* Naming may need much memory, so the records' is given back first. */
    perf_samples_destroy(&import->samples);
    perf_order_destroy(&import->order);
    return result < 0 ? result : 0;
}

int perf_data_read(FILE *stream, const char *name, const struct input_options *options,
                   struct catalog *catalog, struct sink *sink, struct error *error)
{
    struct import *import = calloc(1, sizeof(*import));

    if (!import)
        return error_no_memory(error);
    import->options = options;
    import->catalog = catalog;
    import->sink = sink;
    import->events = (struct perf_events){.header = &import->header, .catalog = catalog};

    int result = perf_header_init(&import->header)
                     ? error_no_memory(error)
                     : perf_file_open(&import->file, stream, name, &import->header, error);
    if (result == 0)
        result = read_records(import, error);
    if (result == 0)
        result = refuse_other_kinds(import, error);
    if (result == 0)
        result = finish(import, error);

    resolver_free(import->resolver);
    perf_events_destroy(&import->events);
    id_map_free(&import->mapped_files);
    vec_free(&import->kernel.modules);
    perf_header_destroy(&import->header);
    perf_file_close(&import->file);
    free(import);
    return result;
}
