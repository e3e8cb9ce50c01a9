/* Appends the catalog's new entries, and then the samples that use them, as chunks. */
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profiler/format/chunk.h"
#include "profiler/format/recording.h"
#include "profiler/format/released.h"

/* Small chunks bound what one damaged byte costs. */
#define CHUNK_TARGET_SIZE (256U << 10)
#define SAMPLES_PER_CHUNK 16384
#define STALL_CHECK_MS 100

/* How many entries of each table the file already has. */
struct written {
    size_t facts, strings, functions, locations, revisions, threads, stacks, marks, processes;
};

struct recording_writer {
    struct sink sink;
    int fd;
    const char *name;
    struct progress *patience; /* NULL where writes may simply block */
    const struct catalog *catalog;
    struct chunk_encoder encoder;
    struct buffer body;
    uint64_t size;
    int write_errno; /* after a short write, more chunks would only follow a broken one */

    struct written written;
    struct notices notices; /* those that the file has */
    uint32_t stack_epoch;
    VEC(struct module_info) modules; /* as last written, since a module can be amended */

    struct buffer columns[COLUMN_COUNT];
    uint32_t pending_samples;
    uint64_t total_samples;
    uint64_t previous_time;
    uint64_t previous_period[FORMAT_MAX_EVENTS];
};

/* One chunk being written. The last four fields are what its differences are taken from. */
struct table_writer {
    const struct catalog *catalog;
    struct buffer *body;
    uint64_t id, name, address, function;
};

typedef void entry_encoder(struct table_writer *table, size_t index);

static void put_string(struct buffer *body, const char *text)
{
    buffer_append(body, text, strnlen(text, NAME_MAX_BYTES));
    buffer_uint(body, 0, 1);
}

static void put_change(struct buffer *body, uint64_t *previous, uint64_t value)
{
    buffer_delta(body, value - *previous);
    *previous = value;
}

static void end_chunk(struct recording_writer *writer, enum chunk_type type)
{
    chunk_encode(&writer->encoder, type, &writer->body);
    writer->body.size = 0;
}

static void encode_fact(struct table_writer *table, size_t index)
{
    put_string(table->body, catalog_text(table->catalog, table->catalog->facts.items[index].key));
    put_string(table->body, catalog_text(table->catalog, table->catalog->facts.items[index].value));
}

static void encode_string(struct table_writer *table, size_t index)
{
    put_string(table->body, table->catalog->strings.items[index]);
}

static void encode_function(struct table_writer *table, size_t index)
{
    put_change(table->body, &table->name, table->catalog->functions.items[index].name);
    buffer_varint(table->body, table->catalog->functions.items[index].module);
}

static void encode_function_flags(struct table_writer *table, size_t index)
{
    buffer_varint(table->body,
                  table->catalog->functions.items[index].is_unnamed ? FUNCTION_FLAG_UNNAMED : 0);
}

static void encode_location(struct table_writer *table, size_t index)
{
    const struct location *location = &table->catalog->locations.items[index];

    buffer_varint(table->body, location->module);
    put_change(table->body, &table->address, location->address);
    put_change(table->body, &table->function, location->function);
}

static void encode_source(struct table_writer *table, size_t index)
{
    uint32_t id = table->catalog->revised_locations.items[index];
    const struct location *location = &table->catalog->locations.items[id];

    put_change(table->body, &table->id, id);
    buffer_varint(table->body, location->source_frame_count);
    for (uint32_t i = 0; i < location->source_frame_count; i++) {
        const struct source_frame *frame =
            &table->catalog->source_frames.items[location->first_source_frame + i];

        buffer_varint(table->body, frame->function);
        buffer_varint(table->body, frame->file);
        buffer_varint(table->body, frame->line);
    }
}

static void encode_thread(struct table_writer *table, size_t index)
{
    const struct thread_info *thread = &table->catalog->threads.items[index];

    put_change(table->body, &table->id, (uint32_t)thread->pid);
    put_change(table->body, &table->id, (uint32_t)thread->tid);
    buffer_varint(table->body, thread->name);
    buffer_varint(table->body, thread->process_name);
}

static void encode_process(struct table_writer *table, size_t index)
{
    const struct process_info *process = &table->catalog->processes.items[index];

    buffer_varint(table->body, (uint32_t)process->pid);
    buffer_varint(table->body, process->name);
    buffer_varint(table->body, process->arguments);
    buffer_varint(table->body, process->start);
    buffer_varint(table->body, process->end);
}

static void encode_mark(struct table_writer *table, size_t index)
{
    const struct mark *mark = &table->catalog->marks.items[index];

    put_change(table->body, &table->address, mark->time);
    buffer_varint(table->body, mark->kind);
    buffer_varint(table->body, mark->text);
}

static void encode_stack(struct table_writer *table, size_t index)
{
    const struct stack_node *node = &table->catalog->stacks.items[index];

    buffer_varint(table->body, node->parent == NO_ID ? 0 : index - node->parent);
    buffer_varint(table->body, node->location);
}

/* Each chunk names its first entry's id, so that losing one chunk shifts no later id. */
static void put_table(struct recording_writer *writer, enum chunk_type type, size_t *written,
                      size_t count, entry_encoder *encode)
{
    while (*written < count) {
        struct table_writer table = {.catalog = writer->catalog, .body = &writer->body};

        if (type == CHUNK_STACKS)
            buffer_varint(&writer->body, writer->stack_epoch);
        buffer_varint(&writer->body, *written);
        while (*written < count && writer->body.size < CHUNK_TARGET_SIZE)
            encode(&table, (*written)++);
        end_chunk(writer, type);
    }
}

static void put_modules(struct recording_writer *writer)
{
    struct buffer *body = &writer->body;
    size_t count = writer->catalog->modules.count;

    if (vec_reserve(&writer->modules, count)) {
        writer->encoder.out.failed = true;
        return;
    }
    for (size_t id = 0; id < count; id++) {
        const struct module_info *module = &writer->catalog->modules.items[id];

        if (id < writer->modules.count && is_same_module(module, &writer->modules.items[id]))
            continue;
        writer->modules.items[id] = *module;

        uint64_t fields[] = {
            id,
            module->path,
            module->name,
            module->build_id,
            module->problem,
            module->code_checksum,
            module->kind,
            module->arch,
            (module->has_file_offsets ? MODULE_FLAG_FILE_OFFSETS : 0) |
                (module->has_symbols ? MODULE_FLAG_HAS_SYMBOLS : 0),
        };
        for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
            buffer_varint(body, fields[i]);
        if (body->size >= CHUNK_TARGET_SIZE)
            end_chunk(writer, CHUNK_MODULES);
    }
    writer->modules.count = count;
    if (body->size)
        end_chunk(writer, CHUNK_MODULES);
}

/* Repeated at every flush, names included: totals stay current, and no one copy is vital. */
static void put_events(struct recording_writer *writer)
{
    const struct catalog *catalog = writer->catalog;
    struct buffer *body = &writer->body;

    buffer_varint(body, catalog->duration);
    buffer_varint(body, catalog->incomplete);
    vec_for_each(event, &catalog->events) {
        put_string(body, catalog_text(catalog, event->name));
        put_string(body, catalog_text(catalog, event->unit));
        buffer_varint(body, (event->user_only ? EVENT_FLAG_USER_ONLY : 0) |
                                (event->is_off_cpu ? EVENT_FLAG_OFF_CPU : 0) |
                                (event->totals.has_counted ? EVENT_FLAG_HAS_COUNTED : 0));
        buffer_varint(body, event->frequency);
        buffer_varint(body, event->period);
        buffer_varint(body, event->totals.lost);
        buffer_varint(body, event->totals.throttled);
        buffer_varint(body, event->totals.counted);
    }
    end_chunk(writer, CHUNK_EVENTS);

    vec_for_each(event, &catalog->events) {
        const struct counter_times *times = &event->totals.times;

        if (!times->enabled && !times->uncovered)
            continue;
        buffer_varint(body, (uint64_t)(event - catalog->events.items));
        buffer_varint(body, times->enabled);
        buffer_varint(body, times->running);
        buffer_varint(body, times->uncovered);
    }
    if (body->size)
        end_chunk(writer, CHUNK_COUNTER_TIMES);
}

/*
 * A notice with a topic may still be withdrawn, and those after it then move up in the list. So
 * such notices wait for the end, and the others are recognised by their text, not their position.
 */
static void put_notices(struct recording_writer *writer, bool is_end)
{
    struct buffer *body = &writer->body;

    vec_for_each(notice, &writer->catalog->notices.list) {
        size_t index = writer->notices.list.count;

        if (index == FORMAT_MAX_NOTICES || (notice->topic != TOPIC_GENERAL && !is_end))
            continue;
        writer->encoder.out.failed |= notices_add_worded(&writer->notices, notice) != 0;
        if (writer->notices.list.count == index)
            continue;
        buffer_varint(body, index);
        put_string(body, index + 1 < FORMAT_MAX_NOTICES
                             ? notice->text
                             : "there were more warnings than a recording holds");
        end_chunk(writer, CHUNK_NOTICES);
        if (notice->topic == TOPIC_GENERAL)
            continue;
        buffer_varint(body, index);
        buffer_varint(body, notice->topic);
        put_string(body, notice->subject ? notice->subject : "");
        end_chunk(writer, CHUNK_TOPICS);
    }
}

/* Flags are written only where a reader would assume others, so most recordings lack the chunk. */
static void put_functions(struct recording_writer *writer)
{
    const struct catalog *catalog = writer->catalog;
    size_t first = writer->written.functions, count = catalog->functions.count;
    bool needs_flags = false;

    for (size_t id = first; id < count; id++)
        needs_flags |=
            catalog->functions.items[id].is_unnamed != is_spelled_as_unnamed(catalog, (uint32_t)id);
    put_table(writer, CHUNK_FUNCTIONS, &writer->written.functions, count, encode_function);
    if (needs_flags)
        put_table(writer, CHUNK_FUNCTION_FLAGS, &first, count, encode_function_flags);
}

static void put_catalog(struct recording_writer *writer)
{
    const struct catalog *catalog = writer->catalog;
    struct written *written = &writer->written;

    if (writer->stack_epoch != catalog->stack_epoch) {
        writer->stack_epoch = catalog->stack_epoch;
        written->stacks = 0;
    }
    put_table(writer, CHUNK_FACTS, &written->facts, catalog->facts.count, encode_fact);
    put_notices(writer, false);
    put_events(writer);
    put_table(writer, CHUNK_STRINGS, &written->strings, catalog->strings.count, encode_string);
    put_modules(writer);
    put_functions(writer);
    put_table(writer, CHUNK_LOCATIONS, &written->locations, catalog->locations.count,
              encode_location);
    put_table(writer, CHUNK_SOURCES, &written->revisions, catalog->revised_locations.count,
              encode_source);
    put_table(writer, CHUNK_THREADS, &written->threads, catalog->threads.count, encode_thread);
    put_table(writer, CHUNK_PROCESSES, &written->processes, catalog->processes.count,
              encode_process);
    put_table(writer, CHUNK_MARKS, &written->marks, catalog->marks.count, encode_mark);
    put_table(writer, CHUNK_STACKS, &written->stacks, catalog->stacks.count, encode_stack);
}

static void put_samples(struct recording_writer *writer)
{
    if (!writer->pending_samples)
        return;
    buffer_varint(&writer->body, writer->stack_epoch);
    buffer_varint(&writer->body, writer->pending_samples);
    for (struct buffer *column = writer->columns; column < writer->columns + COLUMN_COUNT;
         column++) {
        buffer_varint(&writer->body, column->size);
        buffer_append(&writer->body, column->bytes, column->size);
        writer->body.failed |= column->failed;
        column->size = 0;
    }
    end_chunk(writer, CHUNK_SAMPLES);
    writer->pending_samples = 0;
    writer->previous_time = 0;
    memset(writer->previous_period, 0, writer->catalog->events.count * sizeof(uint64_t));
}

static const char *write_remedy(int cause)
{
    switch (cause) {
    case ENOSPC:
    case EDQUOT:
        return "free some space, or choose another disk with -o";
    case EFBIG:
        return "raise the file size limit (ulimit -f)";
    case EPIPE:
        return "keep the reader of the pipe running, or write to a file";
    case ETIMEDOUT:
        return "its reader takes no more, so the recording is cut short; write to a file";
    default:
        return "check the disk, or choose another with -o";
    }
}

/* A pipe that polls as writable takes PIPE_BUF bytes without blocking. */
static ssize_t write_some(struct recording_writer *writer, const uint8_t *bytes, size_t size)
{
    struct pollfd room = {.fd = writer->fd, .events = POLLOUT};

    if (!writer->patience)
        return write(writer->fd, bytes, size);
    while (poll(&room, 1, STALL_CHECK_MS) <= 0) {
        if (!progress_keep_going(writer->patience, "writing", writer->size, 0)) {
            errno = ETIMEDOUT;
            return -1;
        }
    }
    return write(writer->fd, bytes, size < PIPE_BUF ? size : PIPE_BUF);
}

static int write_out(struct recording_writer *writer, struct error *error)
{
    struct buffer *out = &writer->encoder.out;

    if (out->failed)
        return error_no_memory(error);
    for (size_t done = 0; done < out->size && !writer->write_errno;) {
        ssize_t count = write_some(writer, out->bytes + done, out->size - done);

        if (count > 0) {
            done += (size_t)count;
            writer->size += (uint64_t)count;
        } else if (count == 0 || errno != EINTR) {
            writer->write_errno = count ? errno : EIO;
        }
    }
    out->size = 0;
    if (writer->write_errno)
        return error_set(error, writer->write_errno, "cannot write %s: %s; %s", writer->name,
                         strerror(writer->write_errno), write_remedy(writer->write_errno));
    return 0;
}

static int check_event_count(const struct recording_writer *writer, struct error *error)
{
    if (writer->catalog->events.count > FORMAT_MAX_EVENTS)
        return error_set(error, E2BIG, "a recording holds at most %d events; choose fewer",
                         FORMAT_MAX_EVENTS);
    return 0;
}

static int flush(struct sink *sink, struct error *error)
{
    struct recording_writer *writer = (struct recording_writer *)sink;
    int result = check_event_count(writer, error);

    if (result < 0)
        return result;
    put_catalog(writer);
    put_samples(writer);
    return write_out(writer, error);
}

static int add_sample(struct sink *sink, const struct sample *sample, struct error *error)
{
    struct recording_writer *writer = (struct recording_writer *)sink;
    struct buffer *columns = writer->columns;
    int result = check_event_count(writer, error);

    if (result < 0)
        return result;
    buffer_varint(&columns[COLUMN_EVENT], sample->event);
    buffer_varint(&columns[COLUMN_STACK], sample->stack);
    buffer_varint(&columns[COLUMN_THREAD], sample->thread);
    buffer_varint(&columns[COLUMN_CPU], (uint32_t)sample->cpu + 1);
    put_change(&columns[COLUMN_TIME], &writer->previous_time, sample->time);
    put_change(&columns[COLUMN_PERIOD], &writer->previous_period[sample->event], sample->period);
    buffer_varint(&columns[COLUMN_QUALITY], sample->end |
                                                (sample->preempted ? QUALITY_PREEMPTED : 0) |
                                                sample->methods << QUALITY_METHODS_SHIFT);
    writer->total_samples++;
    return ++writer->pending_samples < SAMPLES_PER_CHUNK ? 0 : flush(sink, error);
}

int recording_writer_new(int fd, const char *name, const struct catalog *catalog,
                         struct progress *patience, struct recording_writer **writer,
                         struct error *error)
{
    struct recording_writer *created = calloc(1, sizeof(*created));
    struct stat status;

    if (!created)
        return error_no_memory(error);
    created->sink = (struct sink){.add_sample = add_sample, .flush = flush};
    created->fd = fd;
    created->name = name;
    created->patience = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? NULL : patience;
    created->catalog = catalog;
    chunk_encode_file_header(&created->encoder);

    int result = write_out(created, error);
    if (result < 0)
        recording_writer_free(created);
    else
        *writer = created;
    return result;
}

struct sink *recording_writer_sink(struct recording_writer *writer)
{
    return &writer->sink;
}

int recording_writer_finish(struct recording_writer *writer, struct error *error)
{
    int result = flush(&writer->sink, error);

    if (result < 0)
        return result;
    put_notices(writer, true);
    buffer_varint(&writer->body, writer->total_samples);
    end_chunk(writer, CHUNK_END);
    return write_out(writer, error);
}

uint64_t recording_writer_size(const struct recording_writer *writer)
{
    return writer->size;
}

void recording_writer_free(struct recording_writer *writer)
{
    if (!writer)
        return;
    chunk_encoder_free(&writer->encoder);
    buffer_free(&writer->body);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        buffer_free(&writer->columns[i]);
    vec_free(&writer->modules);
    notices_free(&writer->notices);
    free(writer);
}
