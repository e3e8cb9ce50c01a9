/*
 * A file's names are final only at its end, so each is read into a catalog of its own while its
 * samples wait in a spool. Then both are merged, and the file's times move to the common axis.
 * Among many files, threads read the next few meanwhile.
 */
#include "profiler/cli/report/merging.h"

#include <ctype.h>
#include <unistd.h>

#include "internal/clock.h"
#include "internal/map.h"
#include "internal/thread.h"
#include "profiler/cli/report/spool.h"
#include "profiler/model/filter.h"
#include "profiler/model/merge.h"

/* Files that follow each other meet only this well on the wall clock, which NTP adjusts. */
#define SEAM_TOLERANCE (10 * NS_PER_MS)
#define SIMILAR_NOTICES_SHOWN 3
#define MANY_FILES 10
/* Reading a file takes about four times as long as merging it. */
#define MAX_READERS 4

/* How far the files of one run have got, on its recorder's steady clock. */
struct run_progress {
    uint64_t last_start, last_end, end;
};

/* Notices that differ only in their digits. */
struct similar_notices {
    size_t count;
    size_t first; /* its position among the catalog's */
};

/* One file. A thread that reads it touches nothing else, and joining it hands all of this back. */
struct file_reading {
    const struct input_file *file;
    input_reader *read;
    const struct input_options *options;
    struct catalog *part;
    struct spool spool;
    pthread_t thread;
    int result;
    bool has_thread;
    struct error error;
};

struct merging {
    const struct input_files *files;
    struct catalog *catalog;
    struct sink *sink;
    struct merger *merger;
    uint64_t origin; /* of the common axis, on the wall clock */
    bool is_paused;  /* at the end of the axis so far */
    size_t files_read;

    uint64_t offset;  /* of the current file on the axis */
    uint64_t overlap; /* how much of its start an earlier file had too */

    struct id_map run_ids, notice_ids;
    VEC(struct run_progress) runs;
    VEC(struct similar_notices) notices;
};

static int pass_samples(void *context, struct sample *samples, size_t count, struct error *error)
{
    struct merging *merging = context;
    struct sink *sink = merging->sink;
    size_t kept = 0;
    int result = 0;

    for (size_t i = 0; i < count; i++) {
        struct sample *sample = &samples[i];

        merger_translate(merging->merger, sample);
        if (merging->overlap &&
            !sample_filter_apply(&(struct sample_filter){.from = merging->overlap},
                                 merging->catalog, sample))
            continue;
        sample->time += merging->offset;
        samples[kept++] = *sample;
    }
    if (kept && sink->expect)
        sink->expect(sink, samples, kept);
    for (size_t i = 0; !result && i < kept; i++)
        result = sink->add_sample(sink, &samples[i], error);
    return result;
}

static int add_notice(struct merging *merging, const struct worded_notice *notice)
{
    struct notices *notices = &merging->catalog->notices;
    size_t before = notices->list.count;
    uint64_t shape = 0;

    for (const char *at = notice->text; *at; at++)
        shape = isdigit((unsigned char)*at) ? shape : hash_mix(shape, (unsigned char)*at);

    uint32_t id = id_map_get(&merging->notice_ids, shape);
    if (id >= merging->notices.count) {
        id = (uint32_t)merging->notices.count;
        if (vec_push(&merging->notices, (struct similar_notices){.first = before}) ||
            id_map_put(&merging->notice_ids, shape, id))
            return -ENOMEM;
    }
    vec_for_each(known, &notices->list)
        if (strcmp(known->text, notice->text) == 0)
            return 0;
    return merging->notices.items[id].count++ < SIMILAR_NOTICES_SHOWN
               ? notices_add_worded(notices, notice)
               : 0;
}

static int count_withheld_notices(struct merging *merging)
{
    struct notices *notices = &merging->catalog->notices;

    vec_for_each(similar, &merging->notices)
        if (similar->count > SIMILAR_NOTICES_SHOWN &&
            notices_add_text(
                notices, "%zu more %s like this one: %s", similar->count - SIMILAR_NOTICES_SHOWN,
                similar->count == SIMILAR_NOTICES_SHOWN + 1 ? "warning is" : "warnings are",
                notices->list.items[similar->first].text))
            return -ENOMEM;
    return 0;
}

static int leave_out(struct merging *merging, const char *path, const struct error *why)
{
    struct buffer text = {0};

    merging->catalog->incomplete = true;
    buffer_printf(&text, "%s is left out: %s", path, why->message);

    int result = add_notice(merging, &(struct worded_notice){.text = (char *)buffer_text(&text)});
    return result | buffer_finish(&text);
}

/*
 * Two dumps of a flight recorder can hold the same samples. A file that is named twice is meant to
 * count twice, and filtered copies of one file hold different samples.
 */
static int find_overlap(struct merging *merging, struct catalog *part,
                        const struct recording_clock *clock)
{
    uint64_t start = clock->run_time, end = start + part->duration;
    uint32_t id = id_map_get(&merging->run_ids, clock->run);

    merging->overlap = 0;
    if (!clock->run || *catalog_fact(part, "filtered"))
        return 0;
    if (id >= merging->runs.count)
        return id_map_put(&merging->run_ids, clock->run, (uint32_t)merging->runs.count)
                   ? -ENOMEM
                   : vec_push(&merging->runs, (struct run_progress){start, end, end});

    struct run_progress *run = &merging->runs.items[id];
    if (start >= run->last_start && start + NS_PER_MS < run->end &&
        (start != run->last_start || end != run->last_end))
        merging->overlap = run->end - start;
    *run = (struct run_progress){start, end, end > run->end ? end : run->end};
    if (!merging->overlap)
        return 0;
    vec_for_each(event, &part->events)
        event->totals.has_counted = false;
    return notices_add_text(&part->notices, "some files overlap in time, as dumps of --last can; "
                                            "the samples that they share count once");
}

static int add_processes(struct merging *merging, const struct catalog *part)
{
    vec_for_each(process, &part->processes) {
        struct process_info moved = {
            .pid = process->pid,
            .name = catalog_string(merging->catalog, catalog_text(part, process->name)),
            .arguments = catalog_string(merging->catalog, catalog_text(part, process->arguments)),
            .start = process->start ? process->start + merging->offset : 0,
            .end = process->end ? process->end + merging->offset : 0,
        };

        if (catalog_add_process(merging->catalog, &moved))
            return -ENOMEM;
    }
    return 0;
}

/* Time between two files counts as a pause. Where files run side by side, the first one's pauses
 * stand. */
static int add_marks(struct merging *merging, const struct catalog *part)
{
    struct catalog *catalog = merging->catalog;
    bool continues = merging->files->on_one_axis &&
                     merging->offset + merging->overlap + SEAM_TOLERANCE >= catalog->duration;
    bool keeps_pauses = continues || !merging->files_read;
    uint64_t seam = merging->offset > catalog->duration ? merging->offset : catalog->duration;

    if (continues && !merging->is_paused && merging->offset > catalog->duration + SEAM_TOLERANCE) {
        merging->is_paused = true;
        if (catalog_add_mark(catalog, catalog->duration, MARK_PAUSE, ""))
            return -ENOMEM;
    }
    if (continues && merging->is_paused) {
        merging->is_paused = false;
        if (catalog_add_mark(catalog, seam, MARK_RESUME, ""))
            return -ENOMEM;
    }
    vec_for_each(mark, &part->marks) {
        uint64_t time = merging->offset + mark->time;

        if (mark->kind == MARK_TEXT ? mark->time < merging->overlap : !keeps_pauses)
            continue;
        if (mark->kind != MARK_TEXT) {
            merging->is_paused = mark->kind == MARK_PAUSE;
            time = time > seam ? time : seam;
        }
        if (catalog_add_mark(catalog, time, mark->kind, catalog_text(part, mark->text)))
            return -ENOMEM;
    }
    return 0;
}

/* The merged recording is no part of any run. */
static int add_facts(struct catalog *catalog, const struct catalog *part)
{
    vec_for_each(fact, &part->facts) {
        const char *key = catalog_text(part, fact->key);

        if (strcmp(key, "run") != 0 && strcmp(key, "run_time") != 0 &&
            catalog_add_fact(catalog, key, catalog_text(part, fact->value)))
            return -ENOMEM;
    }
    return 0;
}

static int add_part(struct merging *merging, struct catalog *part)
{
    struct recording_clock clock = recording_clock_of(part);
    struct catalog *catalog = merging->catalog;

    if (!merging->origin)
        merging->origin = clock.start;
    merging->offset = merging->files->on_one_axis && clock.start > merging->origin
                          ? clock.start - merging->origin
                          : 0;
    if (find_overlap(merging, part, &clock) || merger_add(merging->merger, part) ||
        add_facts(catalog, part) || add_marks(merging, part) || add_processes(merging, part))
        return -ENOMEM;
    vec_for_each(notice, &part->notices.list)
        if (add_notice(merging, notice))
            return -ENOMEM;
    if (merging->offset + part->duration > catalog->duration)
        catalog->duration = merging->offset + part->duration;
    merging->files_read++;
    return 0;
}

static void *read_file(void *argument)
{
    struct file_reading *reading = argument;

    reading->part = catalog_new();
    if (!reading->part) {
        reading->result = error_no_memory(&reading->error);
        return NULL;
    }
    reading->part->will_be_merged = true;
    reading->result = reading->read(reading->file->path, reading->options, reading->part,
                                    &reading->spool.sink, &reading->error);
    return NULL;
}

/* Only a recording of ours, read by itself, shares nothing with other readers. */
static void begin_reading(struct file_reading *reading, const struct input_file *file,
                          bool may_use_thread)
{
    const struct module_search *search = &reading->options->search;

    reading->file = file;
    reading->has_thread = may_use_thread && file->clock.start && !search->symfs &&
                          !search->debug_dir_count && !search->use_debuginfod &&
                          thread_start(&reading->thread, read_file, reading) == 0;
}

static void end_reading(struct file_reading *reading)
{
    if (reading->has_thread)
        pthread_join(reading->thread, NULL);
    reading->has_thread = false;
    spool_clear(&reading->spool);
    catalog_free(reading->part);
    reading->part = NULL;
}

static int add_file(struct merging *merging, struct file_reading *reading, struct error *error)
{
    if (reading->has_thread)
        pthread_join(reading->thread, NULL);
    else
        read_file(reading);
    reading->has_thread = false;

    int result = reading->result;
    if (!result)
        return add_part(merging, reading->part)
                   ? error_no_memory(error)
                   : spool_drain(&reading->spool, pass_samples, merging, error);
    *error = reading->error;
    if (!reading->file->is_optional || result == -ENOMEM || result == -ECANCELED)
        return result;
    return leave_out(merging, reading->file->path, error) ? error_no_memory(error) : 0;
}

static size_t reader_count(void)
{
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);

    return cpus < 2 ? 1 : cpus < MAX_READERS ? (size_t)cpus + 1 : MAX_READERS;
}

static int add_files(struct merging *merging, input_reader *read,
                     const struct input_options *options, struct error *error)
{
    const struct input_file *files = merging->files->list.items;
    size_t count = merging->files->list.count, begun = 0;
    size_t readers = count > MANY_FILES ? reader_count() : 1;
    struct input_options for_each = *options;
    struct file_reading readings[MAX_READERS];
    int result = 0;

    /* Among many files, how far each has got says nothing. */
    if (count > MANY_FILES)
        for_each.progress = NULL;
    for (size_t i = 0; i < readers; i++)
        readings[i] =
            (struct file_reading){.read = read, .options = &for_each, .spool = spool_new()};
    for (size_t done = 0; !result && done < count; done++) {
        for (; begun < count && begun < done + readers; begun++)
            begin_reading(&readings[begun % readers], &files[begun], readers > 1);
        result = add_file(merging, &readings[done % readers], error);
        end_reading(&readings[done % readers]);
        if (!result && count > MANY_FILES &&
            !progress_keep_going(options->progress, "reading", done + 1, count))
            result = error_set(error, ECANCELED, "reading was interrupted");
    }
    for (size_t i = 0; i < readers; i++) {
        end_reading(&readings[i]);
        spool_free(&readings[i].spool);
    }
    return result;
}

int read_merged(const struct input_files *files, input_reader *read,
                const struct input_options *options, struct catalog *catalog, struct sink *sink,
                struct error *error)
{
    struct merging merging = {
        .files = files, .catalog = catalog, .sink = sink, .merger = merger_new(catalog)};
    int result =
        merging.merger ? add_files(&merging, read, options, error) : error_no_memory(error);

    /* With every file left out, the last one's error stands. */
    if (!result && !merging.files_read)
        result = -EBADMSG;
    if (!result && count_withheld_notices(&merging))
        result = error_no_memory(error);
    catalog->paused = catalog_paused_time(catalog, 0, catalog->duration);
    merger_free(merging.merger);
    id_map_free(&merging.run_ids);
    id_map_free(&merging.notice_ids);
    vec_free(&merging.runs);
    vec_free(&merging.notices);
    return result;
}
