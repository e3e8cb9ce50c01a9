/* A capture of this process from a scripted source, whole and cut in two. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "notice/sampling.h"
#include "profiler/capture/capture.h"
#include "profiler/format/recording.h"
#include "tests/unit/record/own_maps.h"

enum {
    ON_CPU,
    OFF_CPU,
    SLEEPER = INT32_MAX, /* a thread that waits from the second record until the last */
    RECORDS = 1000,
    LOST_EACH_TIME = 3,
};

struct script {
    struct source source;
    unsigned given, available;
    struct source_totals totals;
    uint64_t wait_start, wait_end;
};

/* What a file holds, as a reader with no other file sees it. */
struct contents {
    struct sink sink;
    struct catalog *catalog;
    VEC(struct sample) samples;
    uint64_t in_first, in_second, waited;
};

struct file {
    int fd;
    struct catalog *catalog;
    struct recording_writer *writer;
};

static struct error error;
static volatile int effect;

__attribute__((noinline)) static void first_function(void)
{
    effect += 1;
}

__attribute__((noinline)) static void second_function(void)
{
    effect *= 3;
}

static void add_sample(struct record *record, uint32_t event, void (*function)(void))
{
    record->kind = RECORD_SAMPLE;
    record->event = event;
    record->sample =
        (struct record_sample){.ip = (uintptr_t)function & ~(uintptr_t)1, .period = 10};
}

static int next(struct source *source, struct record *record, struct error *unused)
{
    struct script *script = (struct script *)source;
    unsigned index = script->given;

    (void)unused;
    if (index == script->available)
        return index == RECORDS ? SOURCE_END : SOURCE_IDLE;
    script->given++;
    *record = (struct record){.time = monotonic_ns(), .pid = getpid(), .tid = getpid()};
    if (index == 1) {
        add_sample(record, OFF_CPU, second_function);
        record->tid = SLEEPER;
        script->wait_start = record->time;
    } else if (index == RECORDS - 1) {
        record->kind = RECORD_SWITCH;
        record->tid = SLEEPER;
        script->wait_end = record->time;
    } else if (index % 100 == 50) {
        record->kind = RECORD_LOST;
        record->lost.count = LOST_EACH_TIME - 1; /* only the total tells of the last one */
        script->totals.lost += LOST_EACH_TIME;
    } else {
        add_sample(record, ON_CPU, index % 4 ? first_function : second_function);
        script->totals.counted += record->sample.period;
    }
    return SOURCE_RECORD;
}

static int read_totals(struct source *source, uint32_t event, struct source_totals *totals,
                       struct error *unused)
{
    (void)unused;
    *totals = event == ON_CPU ? ((struct script *)source)->totals : (struct source_totals){0};
    return 0;
}

static int succeed(struct source *source, struct error *unused)
{
    (void)source;
    (void)unused;
    return 0;
}

static void do_nothing(struct source *source)
{
    (void)source;
}

static void free_script(struct source *source)
{
    vec_free(&source->events);
    notices_free(&source->notices);
}

static struct capture *open_capture(struct script *script, struct target *target)
{
    static const struct source_ops ops = {
        .start = succeed,
        .enable = succeed,
        .disable = do_nothing,
        .stop = do_nothing,
        .next = next,
        .read_totals = read_totals,
        .free = free_script,
    };
    struct source *source = &script->source;
    struct capture *capture;

    *script = (struct script){.totals = {.has_counted = true, .has_lost = true}};
    *source = (struct source){.ops = &ops, .name = "script", .ready_fd = -1};
    source->promises = (struct source_promises){ARCH_HOST, .mapping_records = true};
    assert_false(
        vec_push(&source->events, (struct source_event){"on", "events", .period = 10}) ||
        vec_push(&source->events, (struct source_event){"off", "ns", .is_off_cpu = true}) ||
        notices_add(&source->notices, NOTICE(notice_target_warning, .detail = "a fallback")));
    assert_int_equal(capture_new(source, &(struct module_search){0}, target, &capture, &error), 0);
    return capture;
}

static struct file begin_file(struct capture *capture)
{
    struct file file = {memfd_create("recording", 0), capture_new_catalog(capture), NULL};

    assert_int_equal(
        recording_writer_new(file.fd, "file", file.catalog, NULL, &file.writer, &error), 0);
    return file;
}

static int keep_sample(struct sink *sink, const struct sample *sample, struct error *unused)
{
    (void)unused;
    return vec_push(&((struct contents *)sink)->samples, *sample);
}

static void count_sample(struct contents *contents, const struct sample *sample)
{
    const struct catalog *catalog = contents->catalog;
    const struct location *location =
        &catalog->locations.items[catalog->stacks.items[sample->stack].location];
    const char *name = catalog_text(catalog, catalog->functions.items[location->function].name);
    bool is_first = strcmp(name, "first_function") == 0;

    assert_string_equal(name, is_first ? "first_function" : "second_function");
    assert_int_not_equal(location->source_frame_count, 0);
    assert_non_null(strstr(
        catalog_text(catalog, catalog->source_frames.items[location->first_source_frame].file),
        "test_capture.c"));
    assert_int_equal(catalog->threads.items[sample->thread].tid,
                     sample->event == OFF_CPU ? SLEEPER : getpid());
    assert_true(sample->time + (sample->event == OFF_CPU ? sample->period : 0) <=
                catalog->duration);
    *(sample->event == OFF_CPU ? &contents->waited
      : is_first               ? &contents->in_first
                               : &contents->in_second) += sample->period;
}

/* Steps until `status`, finishes the file, and reads it back. */
static struct contents end_file(struct capture *capture, struct file *file, int status)
{
    struct contents contents = {.sink.add_sample = keep_sample, .catalog = catalog_new()};
    int result;

    while ((result = capture_step(capture, &error)) == CAPTURE_RUNNING)
        continue;
    assert_int_equal(result, status);
    assert_int_equal(capture_finish(capture, true, NULL, &error), 0);
    assert_int_equal(recording_writer_finish(file->writer, &error), 0);
    recording_writer_free(file->writer);
    catalog_free(file->catalog);

    FILE *stream = fdopen(file->fd, "rb");
    assert_int_equal(fseek(stream, RECORDING_MAGIC_SIZE, SEEK_SET), 0);
    assert_int_equal(recording_read(stream, "file", contents.catalog, &contents.sink, NULL, &error),
                     0);
    fclose(stream);
    assert_false(contents.catalog->incomplete);
    assert_string_equal(contents.catalog->notices.list.items[0].text, "a fallback");
    vec_for_each(sample, &contents.samples)
        count_sample(&contents, sample);
    vec_free(&contents.samples);
    return contents;
}

static const struct event_totals *totals_of(const struct contents *contents)
{
    return &contents->catalog->events.items[ON_CPU].totals;
}

/* With `is_idle`, no record follows the cut until it has been reached. */
static void check_cut(struct target *target, const struct contents *whole, bool is_idle)
{
    struct script script;
    struct capture *capture = open_capture(&script, target);
    struct file file = begin_file(capture);

    script.available = 400;
    assert_int_equal(
        capture_start(capture, file.catalog, recording_writer_sink(file.writer), &error), 0);
    while (script.given < script.available)
        assert_int_equal(capture_step(capture, &error), CAPTURE_RUNNING);
    assert_int_equal(capture_cut(capture, &error), 0);
    script.available = is_idle ? script.available : RECORDS;
    struct contents before = end_file(capture, &file, CAPTURE_AT_CUT);

    file = begin_file(capture);
    script.available = RECORDS;
    assert_int_equal(
        capture_continue(capture, file.catalog, recording_writer_sink(file.writer), &error), 0);
    struct contents after = end_file(capture, &file, CAPTURE_ENDED);
    capture_free(capture);

    assert_int_equal(before.in_first + after.in_first, whole->in_first);
    assert_int_equal(before.in_second + after.in_second, whole->in_second);
    assert_true(before.waited && after.waited);
    assert_int_equal(before.waited + after.waited, script.wait_end - script.wait_start);
    assert_int_equal(totals_of(&before)->counted, before.in_first + before.in_second);
    assert_int_equal(totals_of(&after)->counted, after.in_first + after.in_second);
    assert_int_equal(totals_of(&before)->lost, 4 * LOST_EACH_TIME);
    assert_int_equal(totals_of(&after)->lost, 6 * LOST_EACH_TIME);
    catalog_free(before.catalog);
    catalog_free(after.catalog);
}

static struct target *open_self(struct target_spec *spec)
{
    struct target *target;

    assert_int_equal(vec_push(&spec->pids, getpid()), 0);
    assert_int_equal(target_open(spec, &target, &error), 0);
    return target;
}

TEST(the_parts_of_a_cut_capture_stand_alone_and_add_up)
{
    need_own_maps();

    struct target_spec spec = {0};
    struct target *target = open_self(&spec);
    struct script script;
    struct capture *capture = open_capture(&script, target);
    struct file file = begin_file(capture);

    script.available = RECORDS;
    assert_int_equal(
        capture_start(capture, file.catalog, recording_writer_sink(file.writer), &error), 0);
    struct contents whole = end_file(capture, &file, CAPTURE_ENDED);
    capture_free(capture);
    assert_int_equal(whole.in_first, 7380);
    assert_int_equal(whole.in_second, 2500);
    assert_int_equal(whole.waited, script.wait_end - script.wait_start);
    assert_int_equal(totals_of(&whole)->lost, 10 * LOST_EACH_TIME);

    check_cut(target, &whole, false);
    check_cut(target, &whole, true);
    catalog_free(whole.catalog);
    target_free(target);
    target_spec_free(&spec);
}

static int refuse_sample(struct sink *sink, const struct sample *sample, struct error *failure)
{
    (void)sink;
    (void)sample;
    return error_set(failure, ENOSPC, "the disk is full");
}

TEST(the_priority_is_given_back_after_a_failed_write)
{
    struct target_spec spec = {0};
    struct target *target = open_self(&spec);
    struct script script;
    struct capture *capture = open_capture(&script, target);
    struct catalog *catalog = capture_new_catalog(capture);
    struct sink sink = {.add_sample = refuse_sample};
    int usual = getpriority(PRIO_PROCESS, 0);

    script.available = RECORDS;
    assert_int_equal(capture_start(capture, catalog, &sink, &error), 0);
    bool was_raised = getpriority(PRIO_PROCESS, 0) != usual;
    assert_int_equal(capture_step(capture, &error), -ENOSPC);
    capture_free(capture);
    assert_int_equal(getpriority(PRIO_PROCESS, 0), usual);
    catalog_free(catalog);
    target_free(target);
    target_spec_free(&spec);
    if (!was_raised) {
        print_message("raising the priority needs CAP_SYS_NICE\n");
        skip();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_parts_of_a_cut_capture_stand_alone_and_add_up),
        cmocka_unit_test(the_priority_is_given_back_after_a_failed_write),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
