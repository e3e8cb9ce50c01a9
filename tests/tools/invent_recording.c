/*
 * usage: invent_recording <WORDS >RECORDING
 * Writes a recording whose every figure a test chose. Each word is KEY=VALUE and ends with a NUL.
 * Most set a field for the words that follow; tests/e2e/invented.py shows the order.
 */
#include <unistd.h>

#include "profiler/format/recording.h"
#include "profiler/format/released.h"
#include "profiler/model/text.h"

#define MAX_INLINED 8

static struct catalog *catalog;
static struct recording_writer *writer;
static struct error error;
static struct sample sample = {.stack = NO_ID};
static struct thread_info thread;
static struct process_info life;
static uint32_t module, line;
static string_id build_id;

static void check(bool succeeded, const char *what)
{
    if (succeeded)
        return;
    fprintf(stderr, "invent_recording: %s failed %s\n", what, error.message);
    exit(EXIT_FAILURE);
}

static void choose_module(const char *path)
{
    struct module_info info = {
        .path = catalog_string(catalog, path),
        .name = catalog_string(catalog, text_base_name(path)),
        .build_id = build_id,
        .kind = strcmp(path, "[kernel]") == 0 ? MODULE_KERNEL
                : strcmp(path, "[jit]") == 0  ? MODULE_JIT
                : strstr(path, ".so")         ? MODULE_LIBRARY
                                              : MODULE_PROGRAM,
    };

    for (module = 0; module < catalog->modules.count; module++)
        if (catalog->modules.items[module].path == info.path)
            return;
    check(catalog_add_module(catalog, &info) == module, "module");
}

/* A unit separator stands between a function and each call inlined into it. */
static void push_frame(char *names)
{
    struct source_frame frames[MAX_INLINED];
    size_t first = MAX_INLINED;

    for (const char *name; first && (name = strsep(&names, "\037"));) {
        uint32_t function = catalog_function(catalog, catalog_string(catalog, name), module);

        catalog->functions.items[function].is_unnamed = is_spelled_as_unnamed(catalog, function);
        frames[--first] =
            (struct source_frame){function, catalog_string(catalog, "/src/app.c"), line};
    }

    uint32_t location = catalog_add_location(catalog, module, 0x1000 + catalog->locations.count,
                                             frames[MAX_INLINED - 1].function);
    check(location != NO_ID, "location");
    if (line || first < MAX_INLINED - 1)
        check(!catalog_revise_location(catalog, location, frames + first, MAX_INLINED - first),
              "lines");
    sample.stack = catalog_stack(catalog, sample.stack, location);
}

static void add_samples(uint64_t count)
{
    struct sink *sink = recording_writer_sink(writer);

    sample.thread = catalog_thread(catalog, &thread);
    while (count--)
        check(!sink->add_sample(sink, &sample, &error), "sample");
    sample.stack = NO_ID;
}

static void add_process(const char *arguments)
{
    life.pid = thread.pid;
    life.name = thread.process_name;
    life.arguments = catalog_string(catalog, arguments);
    check(!catalog_add_process(catalog, &life), "process");
}

static bool take_event_word(const char *key, const char *value, uint64_t number)
{
    static struct event_info event;

    if (strcmp(key, "unit") == 0)
        event = (struct event_info){.unit = catalog_string(catalog, value)};
    else if (strcmp(key, "frequency") == 0)
        event.frequency = number;
    else if (strcmp(key, "user_only") == 0)
        event.user_only = number;
    else if (strcmp(key, "lost") == 0)
        event.totals.lost = number;
    else if (strcmp(key, "throttled") == 0)
        event.totals.throttled = number;
    else if (strcmp(key, "counted") == 0)
        event.totals.counted = number, event.totals.has_counted = true;
    else if (strcmp(key, "enabled") == 0)
        event.totals.times.enabled = number;
    else if (strcmp(key, "running") == 0)
        event.totals.times.running = number;
    else if (strcmp(key, "declare") != 0)
        return false;
    else {
        event.name = catalog_string(catalog, value);
        event.is_off_cpu = strcmp(value, "off-cpu") == 0;
        check(catalog_event(catalog, &event) != NO_ID, "event");
    }
    return true;
}

static bool take_sample_word(const char *key, uint64_t number)
{
    if (strcmp(key, "event") == 0)
        sample.event = (uint32_t)number;
    else if (strcmp(key, "time") == 0)
        sample.time = number;
    else if (strcmp(key, "period") == 0)
        sample.period = number;
    else if (strcmp(key, "cpu") == 0)
        sample.cpu = (int32_t)number;
    else if (strcmp(key, "end") == 0)
        sample.end = (uint8_t)number;
    else if (strcmp(key, "methods") == 0)
        sample.methods = (uint8_t)number;
    else if (strcmp(key, "preempted") == 0)
        sample.preempted = number;
    else if (strcmp(key, "samples") == 0)
        add_samples(number);
    else
        return false;
    return true;
}

static void take_word(const char *key, char *value)
{
    uint64_t number = strtoull(value, NULL, 10);

    if (strncmp(key, "fact.", 5) == 0)
        check(!catalog_add_fact(catalog, key + 5, value), key);
    else if (strcmp(key, "pause") == 0)
        check(!catalog_add_mark(catalog, sample.time, MARK_PAUSE, ""), key);
    else if (strcmp(key, "resume") == 0)
        check(!catalog_add_mark(catalog, sample.time, MARK_RESUME, ""), key);
    else if (strcmp(key, "mark") == 0)
        check(!catalog_add_mark(catalog, sample.time, MARK_TEXT, value), key);
    else if (strcmp(key, "warning") == 0)
        check(!notices_add_text(&catalog->notices, "%s", value), key);
    else if (strcmp(key, "duration") == 0)
        catalog->duration = number;
    else if (strcmp(key, "thread") == 0)
        thread.name = thread.process_name = catalog_string(catalog, value);
    else if (strcmp(key, "process") == 0)
        thread.process_name = catalog_string(catalog, value);
    else if (strcmp(key, "pid") == 0)
        thread.pid = (int32_t)number;
    else if (strcmp(key, "tid") == 0)
        thread.tid = (int32_t)number;
    else if (strcmp(key, "module") == 0)
        choose_module(value);
    else if (strcmp(key, "build_id") == 0)
        build_id = catalog_string(catalog, value);
    else if (strcmp(key, "started") == 0)
        life.start = number;
    else if (strcmp(key, "ended") == 0)
        life.end = number;
    else if (strcmp(key, "arguments") == 0)
        add_process(value);
    else if (strcmp(key, "line") == 0)
        line = (uint32_t)number;
    else if (strcmp(key, "frame") == 0)
        push_frame(value);
    else
        check(take_event_word(key, value, number) || take_sample_word(key, number), key);
}

int main(void)
{
    char *word = NULL;
    size_t capacity = 0;

    catalog = catalog_new();
    check(catalog && !recording_writer_new(STDOUT_FILENO, "-", catalog, NULL, &writer, &error),
          "start");
    while (getdelim(&word, &capacity, 0, stdin) > 0) {
        char *value = word;
        const char *key = strsep(&value, "=");

        check(value, key);
        take_word(key, value);
    }
    check(!recording_writer_finish(writer, &error), "finish");
    free(word);
    recording_writer_free(writer);
    catalog_free(catalog);
    return EXIT_SUCCESS;
}
