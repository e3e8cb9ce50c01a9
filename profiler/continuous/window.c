#include "profiler/continuous/window.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal/clock.h"
#include "notice/sampling.h"
#include "profiler/capture/facts.h"
#include "profiler/format/recording.h"

/* Each part costs a reading of debug information, and memory that is freed only at its end. */
#define SHORTEST_PART (5 * NS_PER_SECOND)
#define USUAL_LONGEST_PART (60 * NS_PER_SECOND)
#define PARTS_IN_A_LONG_WINDOW 16
#define MAX_PART_BYTES (WINDOW_MAX_BYTES / 8)

struct window_part {
    int fd;
    uint64_t duration;
};

struct window {
    uint64_t span;
    VEC(struct window_part) parts; /* the oldest first */
    size_t ended;                  /* how many of them have */
    uint64_t duration;             /* of those */
    uint64_t end_time;
    bool has_overflowed; /* a part that was still needed has been dropped */
};

struct window *window_new(uint64_t span)
{
    struct window *window = calloc(1, sizeof(*window));

    if (window)
        window->span = span;
    return window;
}

void window_free(struct window *window)
{
    if (!window)
        return;
    vec_for_each(part, &window->parts)
        close(part->fd);
    vec_free(&window->parts);
    free(window);
}

bool window_part_is_full(const struct window *window, uint64_t duration, uint64_t bytes)
{
    return bytes >= MAX_PART_BYTES || (duration >= SHORTEST_PART && duration >= window->span) ||
           (duration >= USUAL_LONGEST_PART && duration >= window->span / PARTS_IN_A_LONG_WINDOW);
}

int window_begin_part(struct window *window, struct error *error)
{
    if (vec_reserve(&window->parts, window->parts.count + 1))
        return error_no_memory(error);

    int fd = memfd_create("pmcprof-last", MFD_CLOEXEC);
    int cause = errno;
    if (fd < 0)
        return error_set(error, cause, "cannot keep samples in memory: %s; check 'ulimit -a'",
                         strerror(cause));
    window->parts.items[window->parts.count++] = (struct window_part){.fd = fd};
    return fd;
}

static uint64_t size_of_parts(const struct window *window)
{
    uint64_t bytes = 0;
    struct stat status;

    vec_for_each(part, &window->parts)
        bytes += fstat(part->fd, &status) ? 0 : (uint64_t)status.st_size;
    return bytes;
}

void window_end_part(struct window *window, uint64_t duration, uint64_t end_time)
{
    struct window_part *oldest = window->parts.items;

    window->parts.items[window->ended++].duration = duration;
    window->duration += duration;
    window->end_time = end_time;
    while (window->ended > 1 && (window->duration - oldest->duration >= window->span ||
                                 size_of_parts(window) > WINDOW_MAX_BYTES - MAX_PART_BYTES)) {
        window->duration -= oldest->duration;
        window->has_overflowed = window->duration < window->span;
        window->ended--;
        close(oldest->fd);
        memmove(oldest, oldest + 1, --window->parts.count * sizeof(*oldest));
    }
}

static uint64_t kept_duration(const struct window *window)
{
    return window->duration < window->span ? window->duration : window->span;
}

struct catalog *window_new_catalog(const struct window *window, const struct catalog *model)
{
    struct catalog *catalog = catalog_new();
    bool failed =
        !catalog || facts_describe_start(catalog, window->end_time - kept_duration(window));

    vec_for_each(event, &model->events) {
        struct event_info copy = *event;

        if (failed)
            break;
        copy.name = catalog_string(catalog, catalog_text(model, event->name));
        copy.unit = catalog_string(catalog, catalog_text(model, event->unit));
        copy.totals = (struct event_totals){.has_counted = true};
        failed = catalog_event(catalog, &copy) == NO_ID;
    }
    if (!failed)
        return catalog;
    catalog_free(catalog);
    return NULL;
}

/* Of one event in the oldest part. */
struct trimmed_weight {
    uint64_t kept, dropped;
};

/* A sink that moves one part's times onto the window's axis, and drops what lies before it. */
struct part_reader {
    struct sink sink;
    struct sink *destination;
    struct catalog *catalog;
    uint64_t skip;   /* of the part's start */
    uint64_t offset; /* in the window, of what is left */
    size_t marks_placed, processes_placed;
    struct trimmed_weight *weights;
};

static void place_moment(const struct part_reader *reader, uint64_t *time)
{
    *time = *time > reader->skip ? *time + reader->offset - reader->skip : 0;
}

/* Must run before the destination can write the marks and processes that the reader has added. */
static void place_marks(struct part_reader *reader)
{
    struct catalog *catalog = reader->catalog;
    size_t kept = reader->marks_placed;

    for (size_t i = kept; i < catalog->marks.count; i++) {
        struct mark mark = catalog->marks.items[i];

        /* An earlier pause may reach into the window. */
        if (mark.time < reader->skip && mark.kind == MARK_TEXT)
            continue;
        mark.time = reader->offset + (mark.time < reader->skip ? 0 : mark.time - reader->skip);
        catalog->marks.items[kept++] = mark;
    }
    reader->marks_placed = catalog->marks.count = kept;
    for (; reader->processes_placed < catalog->processes.count; reader->processes_placed++) {
        place_moment(reader, &catalog->processes.items[reader->processes_placed].start);
        place_moment(reader, &catalog->processes.items[reader->processes_placed].end);
    }
}

static int place_sample(struct sink *sink, const struct sample *sample, struct error *error)
{
    struct part_reader *reader = (struct part_reader *)sink;
    struct sample placed = *sample;
    bool is_wait = reader->catalog->events.items[sample->event].is_off_cpu;

    place_marks(reader);
    if (is_wait && placed.time < reader->skip && placed.time + placed.period > reader->skip) {
        placed.period -= reader->skip - placed.time;
        placed.time = reader->skip;
    }
    if (placed.time < reader->skip) {
        reader->weights[sample->event].dropped += sample->period;
        return 0;
    }
    reader->weights[sample->event].kept += sample->period;
    placed.time += reader->offset - reader->skip;
    return reader->destination->add_sample(reader->destination, &placed, error);
}

static int read_part(struct part_reader *reader, int fd, struct error *error)
{
    int copy = dup(fd);
    FILE *file = copy < 0 ? NULL : fdopen(copy, "rb");
    int result = file && fseek(file, RECORDING_MAGIC_SIZE, SEEK_SET) == 0
                     ? recording_read(file, "a part kept in memory", reader->catalog, &reader->sink,
                                      NULL, error)
                     : error_set(error, EMFILE,
                                 "cannot read the samples kept in memory; check "
                                 "'ulimit -a'");

    if (file)
        fclose(file);
    else if (copy >= 0)
        close(copy);
    place_marks(reader);
    return result;
}

/*
 * The counters were read only at the ends of the oldest part. Their totals shrink as its samples'
 * weight did, which keeps the coverage that was measured. Its losses all count, as they have no
 * time.
 */
static void trim_totals(struct part_reader *reader, uint64_t duration)
{
    vec_for_each(event, &reader->catalog->events) {
        const struct trimmed_weight *weight =
            &reader->weights[event - reader->catalog->events.items];
        double share = weight->kept + weight->dropped
                           ? (double)weight->kept / (double)(weight->kept + weight->dropped)
                           : (double)(duration - reader->skip) / (double)duration;

        event->totals.counted = (uint64_t)((double)event->totals.counted * share);
    }
}

int window_read(const struct window *window, struct catalog *catalog, struct sink *sink,
                struct error *error)
{
    struct part_reader reader = {
        .sink.add_sample = place_sample,
        .destination = sink,
        .catalog = catalog,
        .skip = window->duration - kept_duration(window),
        .weights = calloc(catalog->events.count, sizeof(*reader.weights)),
    };
    int result = reader.weights ? 0 : error_no_memory(error);

    for (size_t i = 0; result == 0 && i < window->ended; i++) {
        const struct window_part *part = &window->parts.items[i];

        result = read_part(&reader, part->fd, error);
        if (reader.skip)
            trim_totals(&reader, part->duration);
        reader.offset += part->duration - reader.skip;
        reader.skip = 0;
    }
    free(reader.weights);
    catalog->duration = kept_duration(window);
    catalog->paused = catalog_paused_time(catalog, 0, catalog->duration);
    if (catalog->paused < catalog->duration)
        notices_withdraw(&catalog->notices, TOPIC_NEVER_MEASURED, NULL);
    if (result == 0 && window->has_overflowed && window->duration < window->span &&
        notices_add(&catalog->notices,
                    NOTICE(notice_window_overflowed,
                           .figures = {window->duration / NS_PER_SECOND, WINDOW_MAX_BYTES >> 20})))
        return error_no_memory(error);
    return result;
}
