#include "profiler/resolve/python/python.h"

#include "notice/python.h"
#include "profiler/resolve/python/locations.h"
#include "profiler/resolve/python/merge.h"
#include "profiler/resolve/python/namespaces.h"

/* A reader, and what it has sent. */
struct python_feed {
    struct python_reader *reader; /* NULL if there is none, or it has failed */
    bool is_reading;
    struct python_readings readings;
};

struct python {
    struct python_feed feeds[2]; /* by a sample's is_snapshot */
    bool has_readers;
    struct error refusal; /* why a reader has failed, or "" */
    python_interpreter_list interpreters;
    struct python_codes codes;
    struct python_merger merger;

    /* Of the current recording. */
    struct python_locations locations;
    uint64_t merged, unread, mismatched; /* samples */
};

static struct python_feed feed_of(struct python *python, struct python_reader *reader)
{
    if (!reader)
        return (struct python_feed){0};
    return (struct python_feed){
        reader, .readings = {reader->clock_offset, reader->tolerance, .codes = &python->codes}};
}

struct python *python_new(struct python_readers readers, struct module *unknown)
{
    struct python *python = unknown ? calloc(1, sizeof(*python)) : NULL;

    if (!python)
        return NULL;
    python->feeds[0] = feed_of(python, readers.samples);
    python->feeds[1] = feed_of(python, readers.snapshots);
    python->has_readers = readers.samples;
    python->merger =
        (struct python_merger){.interpreters = &python->interpreters, .unknown = unknown};
    return python;
}

void python_free(struct python *python)
{
    if (!python)
        return;
    for (size_t i = 0; i < ARRAY_COUNT(python->feeds); i++)
        python_readings_free(&python->feeds[i].readings);
    vec_free(&python->interpreters);
    vec_free(&python->merger.result);
    python_codes_free(&python->codes);
    python_locations_free(&python->locations);
    free(python);
}

static bool is_reading(const struct python *python)
{
    return python && (python->feeds[0].is_reading || python->feeds[1].is_reading);
}

static struct python_interpreter *interpreter_in(const struct python *python,
                                                 const struct mapping *mapping)
{
    vec_for_each(interpreter, &python->interpreters)
        if (interpreter->module_index == module_index(mapping->module))
            return interpreter;
    return NULL;
}

static void watch(struct python *python, int32_t pid, const struct mapping *mapping)
{
    const struct python_interpreter *interpreter = interpreter_in(python, mapping);

    if (!interpreter || !interpreter->is_supported ||
        (!python->feeds[0].reader && !python->feeds[1].reader))
        return;

    struct python_target target = interpreter->target;
    uint64_t bias = mapping->start - mapping_module_address(mapping, mapping->start);
    target.runtime += bias;
    target.code_type += bias;
    target.pid_namespace = pid_namespace_of(pid);
    for (size_t i = 0; i < ARRAY_COUNT(python->feeds); i++) {
        struct python_feed *feed = &python->feeds[i];

        if (feed->reader && feed->reader->ops->watch(feed->reader, pid, &target, &python->refusal))
            feed->reader = NULL;
        feed->is_reading = feed->reader;
    }
}

int python_note_mapping(struct python *python, int32_t pid, const struct mapping *mapping)
{
    struct python_interpreter found;

    if (!python || !mapping)
        return 0;
    if (!interpreter_in(python, mapping) && python_interpreter_find(&found, mapping->module) &&
        vec_push(&python->interpreters, found))
        return -ENOMEM;
    watch(python, pid, mapping);
    return 0;
}

void python_note_fork(struct python *python, int32_t pid, const struct address_space *space)
{
    if (is_reading(python))
        address_space_for_each(mapping, space, MAPPING_OF_ELF) watch(python, pid, mapping);
}

void python_forget(struct python *python, int32_t pid)
{
    for (size_t i = 0; python && i < ARRAY_COUNT(python->feeds); i++)
        if (python->feeds[i].is_reading)
            python->feeds[i].reader->ops->forget(python->feeds[i].reader, pid);
}

void python_forget_module(struct python *python, const struct module *module)
{
    for (size_t i = python ? python->interpreters.count : 0; i--;)
        if (python->interpreters.items[i].module_index == module_index(module))
            python->interpreters.items[i] =
                python->interpreters.items[--python->interpreters.count];
}

static struct python_interpreter *running_interpreter(const struct python *python,
                                                      const struct unwind_result *walk)
{
    struct python_interpreter *interpreter = NULL;

    for (size_t i = 0; !interpreter && i < walk->count; i++)
        interpreter = python_interpreter_of(&python->interpreters, &walk->frames[i]);
    return interpreter;
}

int python_read_sample(struct python *python, const struct record *record,
                       const struct address_space *space, const struct unwind_result *walk,
                       struct frame_run *block)
{
    *block = (struct frame_run){0};
    if (!python || !python->interpreters.count)
        return 0;

    struct python_feed *feed = &python->feeds[record->sample.is_snapshot];
    struct python_interpreter *interpreter = running_interpreter(python, walk);
    if (interpreter)
        interpreter->was_sampled = true;
    if (!feed->is_reading || (interpreter && !interpreter->is_supported))
        return 0;
    if (feed->reader->ops->fetch(feed->reader, python_readings_receive, &feed->readings))
        return -ENOMEM;

    const struct python_reading *reading =
        python_readings_find(&feed->readings, record->event, record->tid, record->time);
    if (!reading) {
        python->unread += interpreter != NULL;
        /* The record of its fork may have been lost, or its first thread has exited. */
        if (interpreter && space)
            python_note_fork(python, record->pid, space);
        return 0;
    }
    if (!walk->count || (!interpreter && !reading->count))
        return 0;

    int status = python_merge_pack(&python->merger, reading, walk);
    python->mismatched += status == PYTHON_MISMATCH;
    if (status == PYTHON_MERGED)
        *block = (struct frame_run){python->merger.result.items, python->merger.result.count};
    return status < 0 ? status : 0;
}

/* How many frames of the final stack lead up to the last of its `native_count` innermost ones. */
static size_t count_through_native(const struct python *python, size_t native_count)
{
    size_t count = 0;
    uint32_t code, line;

    for (; native_count && count < python->merger.result.count; count++)
        native_count -= !python_merge_decode(&python->merger, &python->merger.result.items[count],
                                             &code, &line);
    return count;
}

int python_finish_stack(struct python *python, struct sample *sample, struct frame_run *stack,
                        size_t *inner_count)
{
    enum stack_end end = sample->end;
    int status = is_reading(python)
                     ? python_merge_spread(&python->merger, stack->frames, stack->count, &end)
                     : PYTHON_NO_BLOCK;

    if (status < 0 || status == PYTHON_NO_BLOCK)
        return status < 0 ? status : 0;
    python->merged += status == PYTHON_MERGED;
    python->mismatched += status == PYTHON_MISMATCH;
    sample->end = (uint8_t)end;
    if (inner_count)
        *inner_count = count_through_native(python, *inner_count - python->merger.block_size);
    *stack = (struct frame_run){python->merger.result.items, python->merger.result.count};
    return 0;
}

bool python_locate(struct python *python, struct catalog *catalog, const struct frame *frame,
                   uint32_t *location)
{
    uint32_t code, line;

    if (!python || !python_merge_decode(&python->merger, frame, &code, &line))
        return false;
    *location = python_locations_get(&python->locations, catalog, &python->codes, code, line);
    return true;
}

static int explain_absence(const struct python *python,
                           const struct python_interpreter *interpreter, struct notices *notices)
{
    if (!interpreter->is_supported)
        return notices_add(notices, NOTICE(notice_python_unknown, .subject = interpreter->version,
                                           .figures = {PYTHON_OLDEST_MINOR, PYTHON_NEWEST_MINOR}));
    if (!python->has_readers)
        return notices_add(notices, NOTICE(notice_python_not_in_perf_data, .subject = NULL));
    if (python->refusal.message[0])
        return notices_add(notices,
                           NOTICE(notice_python_unreadable, .detail = python->refusal.message));
    return 0;
}

int python_end_recording(struct python *python, struct notices *notices)
{
    if (!python)
        return 0;

    uint64_t total = python->merged + python->unread + python->mismatched;
    int failed = 0;
    vec_for_each(interpreter, &python->interpreters) {
        if (interpreter->was_sampled)
            failed |= explain_absence(python, interpreter, notices);
        interpreter->was_sampled = false;
    }
    if (python->merged < total) {
        struct notice missing =
            notice_of_missing_python_frames(total, python->unread, python->mismatched);

        failed |= notices_add(notices, &missing);
    }
    python->merged = python->unread = python->mismatched = 0;
    python_locations_free(&python->locations);
    return failed;
}
