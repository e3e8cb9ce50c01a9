/* Reads a recording's events and samples, and says what was missing from it. */
#include <inttypes.h>
#include <sys/stat.h>

#include "notice/recordings.h"
#include "profiler/format/output_file.h"
#include "profiler/format/recording.h"
#include "profiler/format/tables.h"

/* Samples are decoded in batches, so that the cache misses of their look-ups overlap. */
#define BATCH_SAMPLES 64

struct file_event {
    struct event_info info; /* with the newest totals */
    uint32_t id;
    uint64_t previous_period;
};

struct reader {
    struct catalog *catalog;
    struct sink *sink;
    struct chunk_decoder decoder;
    struct tables *tables;
    VEC(struct file_event) events;
    uint64_t duration;
    uint64_t previous_time;
    uint64_t samples;
    uint64_t samples_written; /* as the trailer says */
    uint32_t unknown_chunks;
    bool has_lost_event;
    bool ended;
};

static int read_events(struct reader *reader, struct cursor *body, struct error *error)
{
    reader->duration = cursor_varint(body);
    reader->catalog->incomplete |= cursor_varint(body) & 1;

    for (size_t index = 0; body->left; index++) {
        struct event_info info = {0};

        if (index == FORMAT_MAX_EVENTS)
            return chunk_refuse(&reader->decoder, "events", FORMAT_MAX_EVENTS, error);
        info.name = catalog_string(reader->catalog, cursor_string(body));
        info.unit = catalog_string(reader->catalog, cursor_string(body));

        uint64_t flags = cursor_varint(body);
        info.user_only = flags & EVENT_FLAG_USER_ONLY;
        info.is_off_cpu = flags & EVENT_FLAG_OFF_CPU;
        info.frequency = cursor_varint(body);
        info.period = cursor_varint(body);

        struct event_totals totals = {.has_counted = flags & EVENT_FLAG_HAS_COUNTED};
        totals.lost = cursor_varint(body);
        totals.throttled = cursor_varint(body);
        totals.counted = cursor_varint(body);
        if (body->failed)
            break;

        if (index == reader->events.count) {
            /* Totals that add nothing for now: the last ones are added at the end. */
            info.totals.has_counted = true;

            struct file_event event = {.info = info, .id = catalog_event(reader->catalog, &info)};
            if (event.id == NO_ID || vec_push(&reader->events, event))
                return error_no_memory(error);
        }
        reader->events.items[index].info.user_only |= info.user_only;
        totals.times = reader->events.items[index].info.totals.times;
        reader->events.items[index].info.totals = totals;
    }
    return 0;
}

static void read_counter_times(struct reader *reader, struct cursor *body)
{
    while (body->left) {
        uint64_t index = cursor_varint(body);
        struct counter_times times;

        times.enabled = cursor_varint(body);
        times.running = cursor_varint(body);
        times.uncovered = cursor_varint(body);
        if (!body->failed && index < reader->events.count)
            reader->events.items[index].info.totals.times = times;
    }
}

static void decode_quality(uint64_t quality, struct sample *sample)
{
    uint8_t end = quality & QUALITY_END_MASK;

    /* A reason from a later release still means that the stack is cut. */
    sample->end = end < STACK_END_COUNT ? end : STACK_BAD_FRAME;
    sample->preempted = quality & QUALITY_PREEMPTED;
    sample->methods = (uint8_t)(quality >> QUALITY_METHODS_SHIFT);
}

/* Returns how many rows are whole. A column that ends early fails the body. */
static size_t take_rows(struct cursor *body, struct cursor *columns, size_t count,
                        uint64_t rows[][COLUMN_COUNT])
{
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        bool is_delta = i == COLUMN_TIME || i == COLUMN_PERIOD;
        struct cursor column = columns[i];

        for (size_t row = 0; row < count; row++) {
            rows[row][i] = is_delta ? cursor_delta(&column) : cursor_varint(&column);
            if (column.failed)
                count = row;
        }
        body->failed |= column.failed;
        columns[i] = column;
    }
    return count;
}

/* Returns false for a sample of an event that was lost. */
static bool decode_row(struct reader *reader, const uint64_t *row, struct sample *sample)
{
    reader->previous_time += row[COLUMN_TIME];
    if (row[COLUMN_EVENT] >= reader->events.count) {
        reader->has_lost_event = true;
        return false;
    }

    struct file_event *event = &reader->events.items[row[COLUMN_EVENT]];
    sample->time = reader->previous_time;
    sample->event = event->id;
    sample->period = event->previous_period += row[COLUMN_PERIOD];
    sample->stack = tables_stack(reader->tables, row[COLUMN_STACK]);
    sample->thread = tables_thread(reader->tables, row[COLUMN_THREAD]);
    sample->cpu = (int32_t)(row[COLUMN_CPU] & INT32_MAX) - 1;
    decode_quality(row[COLUMN_QUALITY], sample);
    return true;
}

static int read_batch(struct reader *reader, struct cursor *body, struct cursor *columns,
                      size_t wanted, struct error *error)
{
    uint64_t rows[BATCH_SAMPLES][COLUMN_COUNT];
    struct sample samples[BATCH_SAMPLES];
    size_t row_count = take_rows(body, columns, wanted, rows);
    size_t count = 0;
    int result = 0;

    for (size_t i = 0; i < row_count; i++) {
        if (!decode_row(reader, rows[i], &samples[count]))
            continue;
        if (samples[count].stack == NO_ID || samples[count].thread == NO_ID)
            return error_no_memory(error);
        count++;
    }
    if (count && reader->sink->expect)
        reader->sink->expect(reader->sink, samples, count);
    for (size_t i = 0; result >= 0 && i < count; i++)
        result = reader->sink->add_sample(reader->sink, &samples[i], error);
    reader->samples += count;
    return result;
}

static int read_samples(struct reader *reader, struct cursor *body, struct error *error)
{
    struct cursor columns[COLUMN_COUNT];
    int result = 0;

    tables_enter_epoch(reader->tables, cursor_varint(body));
    uint64_t left = cursor_varint(body);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = cursor_split(body, cursor_varint(body));
    reader->previous_time = 0;
    vec_for_each(event, &reader->events)
        event->previous_period = 0;

    while (result >= 0 && left && !body->failed) {
        size_t count = left < BATCH_SAMPLES ? (size_t)left : BATCH_SAMPLES;

        result = read_batch(reader, body, columns, count, error);
        left -= count;
    }
    return result;
}

static int read_chunk(struct reader *reader, uint32_t type, struct cursor *body,
                      struct error *error)
{
    switch (type) {
    case CHUNK_END:
        reader->samples_written = cursor_varint(body);
        reader->ended = true;
        return 0;
    case CHUNK_EVENTS:
        return read_events(reader, body, error);
    case CHUNK_COUNTER_TIMES:
        read_counter_times(reader, body);
        return 0;
    case CHUNK_SAMPLES:
        return read_samples(reader, body, error);
    default:
        reader->unknown_chunks += type < CHUNK_END || type >= CHUNK_TYPE_LIMIT;
        return tables_read(reader->tables, type, body, error);
    }
}

static int read_chunks(struct reader *reader, struct progress *progress, struct error *error)
{
    struct stat status;
    bool sized = fstat(fileno(reader->decoder.file), &status) == 0 && S_ISREG(status.st_mode);
    int result = chunk_decode_file_header(&reader->decoder, error);

    while (result >= 0 && !reader->ended) {
        struct cursor body;
        uint32_t type;

        result = chunk_decode(&reader->decoder, &type, &body, error);
        if (result <= 0)
            break;
        result = read_chunk(reader, type, &body, error);
        reader->decoder.damaged += body.failed;
        if (!progress_keep_going(progress, "reading", reader->decoder.offset,
                                 sized ? (uint64_t)status.st_size : 0))
            return error_set(error, ECANCELED, "reading %s was interrupted", reader->decoder.name);
    }
    return result;
}

static int note_damage(struct reader *reader)
{
    bool knows_count = reader->ended && reader->samples_written >= reader->samples;
    struct notice notice = {
        .kind = knows_count ? &notice_damaged : &notice_damaged_uncounted,
        .subject = reader->decoder.name,
        .detail =
            tables_have_gaps(reader->tables) ? ", and names that were lost show as [damaged]" : "",
        .figures = {reader->samples_written - reader->samples, reader->samples_written},
    };

    return notices_add(&reader->catalog->notices, &notice);
}

/* Fails when a file that is not whole has nothing to report either. */
static int judge(struct reader *reader, struct error *error)
{
    const char *name = reader->decoder.name;
    struct notices *notices = &reader->catalog->notices;
    bool damaged = reader->decoder.damaged || reader->has_lost_event ||
                   tables_have_gaps(reader->tables) ||
                   (reader->ended && reader->samples != reader->samples_written);
    bool growing = !reader->ended && output_file_in_use(fileno(reader->decoder.file));
    bool has_tail = reader->ended && fgetc(reader->decoder.file) != EOF;
    int failed = 0;

    if (!reader->samples && growing)
        return error_set(error, ENODATA,
                         "%s is still being written and has no samples yet; try again in a second",
                         name);
    if (!reader->samples && (damaged || !reader->ended))
        return error_set(error, EBADMSG,
                         "%s is %s, and no sample can be read from it; copy it again, or record "
                         "again",
                         name, damaged ? "damaged" : "cut short");

    if (damaged)
        failed |= note_damage(reader);
    if (growing)
        failed |= notices_add(notices, NOTICE(notice_still_growing, .subject = name));
    else if (!reader->ended)
        failed |= notices_add(notices, NOTICE(notice_cut_short, .subject = name));
    if (has_tail)
        failed |= notices_add(notices, NOTICE(notice_bytes_after_end, .subject = name));
    if (reader->unknown_chunks)
        failed |= notices_add(notices, NOTICE(notice_newer_chunks, .subject = name,
                                              .figures = {reader->unknown_chunks}));
    reader->catalog->incomplete |= damaged || !reader->ended || has_tail;
    return failed ? error_no_memory(error) : 0;
}

int recording_read(FILE *file, const char *name, struct catalog *catalog, struct sink *sink,
                   struct progress *progress, struct error *error)
{
    struct reader reader = {
        .catalog = catalog, .sink = sink, .decoder = chunk_decoder_over(file, name)};
    size_t first_mark = catalog->marks.count;

    reader.tables = tables_new(catalog, &reader.decoder);
    if (!reader.tables)
        return error_no_memory(error);

    int result = read_chunks(&reader, progress, error);

    if (result >= 0)
        result = judge(&reader, error);
    vec_for_each(event, &reader.events)
        catalog_event(catalog, &event->info);
    if (reader.duration > catalog->duration) {
        catalog->duration = reader.duration;
        catalog->paused = catalog_paused_time(catalog, first_mark, reader.duration);
    }

    vec_free(&reader.events);
    tables_free(reader.tables);
    chunk_decoder_free(&reader.decoder);
    return result;
}

int recording_read_outline(FILE *file, const char *name, bool with_duration,
                           struct catalog *catalog, struct error *error)
{
    struct chunk_decoder decoder = chunk_decoder_over(file, name);
    struct tables *tables = tables_new(catalog, &decoder);
    struct cursor body;
    uint32_t type;

    if (!tables)
        return error_no_memory(error);
    decoder.only_types = 1U << CHUNK_FACTS | 1U << CHUNK_EVENTS;

    int result = chunk_decode_file_header(&decoder, error);
    while (!result && (result = chunk_decode(&decoder, &type, &body, error)) > 0) {
        result = type == CHUNK_FACTS ? tables_read(tables, type, &body, error) : 0;
        if (type == CHUNK_EVENTS)
            catalog->duration = cursor_varint(&body);
        if (type == CHUNK_END || (type == CHUNK_SAMPLES && !with_duration))
            break;
    }
    tables_free(tables);
    chunk_decoder_free(&decoder);
    return result;
}
