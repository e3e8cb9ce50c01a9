/* Every sample with its time and its stack, as `perf script` prints them. */
#include <inttypes.h>

#include "internal/clock.h"
#include "profiler/analysis/full_stacks.h"
#include "profiler/analysis/timeline.h"
#include "profiler/model/text.h"
#include "profiler/model/timestamp.h"
#include "profiler/output/escape.h"
#include "profiler/output/output.h"

#define MAX_HELD_BYTES (16 << 20)

struct held_text {
    size_t start, size; /* in `texts` */
    bool is_held;
};

/* Each address recurs in many samples, so its lines are worded once. */
struct script {
    FILE *out;
    const struct view *view;
    struct held_text *by_location;
    struct buffer texts; /* emptied when it passes MAX_HELD_BYTES */
};

/* Readers take a line that starts with a space for a frame, and one with '#' for a comment. */
static void put_thread_name(FILE *out, const char *name)
{
    const char *rest = name;
    uint32_t first = text_next(&rest);

    if (first == ' ' || first == '#')
        putc('_', out);
    put_plain(out, !first ? "[unnamed]" : first == ' ' || first == '#' ? rest : name);
}

static void put_heading(FILE *out, const struct view *view, const struct timed_row *sample,
                        bool with_pids, const struct recording_clock *clock)
{
    const struct thread_info *thread = timed_row_thread(view, sample);
    int32_t cpu = timed_row_key(view, sample)->cpu;

    put_thread_name(out, catalog_text(view->catalog, thread->name));
    if (with_pids)
        fprintf(out, " %7" PRId32 "/%-7" PRId32, thread->pid, thread->tid);
    else
        fprintf(out, " %7" PRId32, thread->tid);
    if (cpu >= 0)
        fprintf(out, " [%03" PRId32 "]", cpu);
    if (clock->start)
        fprintf(out, " %.26s", describe_moment(clock, clock->start + sample->time, 6).text);
    fprintf(out, " %5" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " ", sample->time / NS_PER_SECOND,
            sample->time % NS_PER_SECOND / 1000, sample->weight);
    put_plain(out, view->events.items[sample->event].name);
    fputs(": \n", out);
}

static void describe_frame(struct buffer *text, uint64_t address, const char *function,
                           const char *module)
{
    buffer_printf(text, "\t%16" PRIx64 " ", address);
    text_append_plain(text, *function ? function : "[unknown]");
    buffer_append_text(text, " (");
    text_append_plain(text, module);
    buffer_append_text(text, ")\n");
}

static void put_marker(FILE *out, const char *marker)
{
    fprintf(out, "\t%16d %s ([unknown])\n", 0, marker);
}

static void describe_location(struct buffer *text, const struct view *view,
                              const struct location *location)
{
    const struct catalog *catalog = view->catalog;
    const struct module_info *module = &catalog->modules.items[location->module];
    const char *path = catalog_text(catalog, module->path ? module->path : module->name);
    struct source_frame frame;

    /* Readers know the kernel by perf's name for it. */
    if (module->kind == MODULE_KERNEL)
        path = "[kernel.kallsyms]";
    for (uint32_t position = 0; view_next_frame(view, location, &position, &frame);)
        describe_frame(text, location->address, catalog_function_name(catalog, frame.function),
                       position < location->source_frame_count ? "inlined" : path);
}

static void put_location(struct script *script, uint32_t id)
{
    const struct catalog *catalog = script->view->catalog;
    struct held_text *held = &script->by_location[id];

    if (!held->is_held) {
        if (script->texts.size > MAX_HELD_BYTES) {
            script->texts.size = 0;
            memset(script->by_location, 0, catalog->locations.count * sizeof(*held));
        }
        held->start = script->texts.size;
        describe_location(&script->texts, script->view, &catalog->locations.items[id]);
        held->size = script->texts.size - held->start;
        held->is_held = true;
    }
    if (held->size)
        fwrite_unlocked(script->texts.bytes + held->start, 1, held->size, script->out);
}

static void put_stack(struct script *script, const struct timed_row *sample)
{
    FILE *out = script->out;
    const struct view *view = script->view;
    const struct catalog *catalog = view->catalog;
    struct sample key = tally_sample(&view->profile->tallies.items[sample->row.tally]);

    if (timed_row_is_wait(view, sample))
        put_marker(out, key.preempted ? MARKER_PREEMPTED : MARKER_BLOCKED);
    for (uint32_t id = key.stack; id != NO_ID; id = catalog->stacks.items[id].parent)
        put_location(script, catalog->stacks.items[id].location);
    if (view_row_is_hidden(view, &sample->row))
        put_marker(out, MARKER_HIDDEN);
    if (sample_is_truncated(&key))
        put_marker(out, MARKER_TRUNCATED);
    putc('\n', out);
}

int check_script(const struct view *view, struct error *error)
{
    struct stack_spelling spelling = {
        .for_each_sample = true, .by_address = true, .with_names = true};

    return full_stacks_check_view(view, spelling, "script", error);
}

int write_script(FILE *out, const struct view *view, const struct output_options *options)
{
    struct recording_clock clock =
        options->with_time_of_day ? recording_clock_of(view->catalog) : (struct recording_clock){0};
    timeline samples = {0};
    struct script script = {
        .out = out,
        .view = view,
        .by_location = calloc(view->catalog->locations.count + 1, sizeof(struct held_text)),
    };
    int result = script.by_location ? view_timeline(view, false, &samples) : -ENOMEM;

    for (size_t i = 0; !result && i < samples.count && !ferror(out) && !script.texts.failed; i++) {
        put_heading(out, view, &samples.items[i], options->with_pids, &clock);
        put_stack(&script, &samples.items[i]);
    }
    vec_free(&samples);
    free(script.by_location);
    return result | buffer_finish(&script.texts);
}
