/* Every sample with its time and its stack, as `perf script` prints them. */
#include <inttypes.h>

#include "internal/clock.h"
#include "profiler/analysis/timeline.h"
#include "profiler/model/timestamp.h"
#include "profiler/output/escape.h"
#include "profiler/output/output.h"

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

static void put_frame(FILE *out, uint64_t address, const char *function, const char *module)
{
    fprintf(out, "\t%16" PRIx64 " ", address);
    put_plain(out, *function ? function : "[unknown]");
    fputs(" (", out);
    put_plain(out, module);
    fputs(")\n", out);
}

static void put_marker(FILE *out, const char *marker)
{
    put_frame(out, 0, marker, "[unknown]");
}

static void put_location(FILE *out, const struct view *view, const struct location *location)
{
    const struct catalog *catalog = view->catalog;
    const struct module_info *module = &catalog->modules.items[location->module];
    const char *path = catalog_text(catalog, module->path ? module->path : module->name);
    struct source_frame frame;

    /* Readers know the kernel by perf's name for it. */
    if (module->kind == MODULE_KERNEL)
        path = "[kernel.kallsyms]";
    for (uint32_t position = 0; view_next_frame(view, location, &position, &frame);)
        put_frame(out, location->address, catalog_function_name(catalog, frame.function),
                  position < location->source_frame_count ? "inlined" : path);
}

static void put_stack(FILE *out, const struct view *view, const struct timed_row *sample)
{
    const struct catalog *catalog = view->catalog;
    const struct sample *key = timed_row_key(view, sample);

    if (timed_row_is_wait(view, sample))
        put_marker(out, key->preempted ? MARKER_PREEMPTED : MARKER_BLOCKED);
    for (uint32_t id = key->stack; id != NO_ID; id = catalog->stacks.items[id].parent)
        put_location(out, view, &catalog->locations.items[catalog->stacks.items[id].location]);
    if (view_row_is_hidden(view, &sample->row))
        put_marker(out, MARKER_HIDDEN);
    if (sample_is_truncated(key))
        put_marker(out, MARKER_TRUNCATED);
    putc('\n', out);
}

int write_script(FILE *out, const struct view *view, const struct output_options *options)
{
    struct recording_clock clock =
        options->with_time_of_day ? recording_clock_of(view->catalog) : (struct recording_clock){0};
    timeline samples = {0};
    int result = view_timeline(view, false, &samples);

    for (size_t i = 0; !result && i < samples.count && !ferror(out); i++) {
        put_heading(out, view, &samples.items[i], options->with_pids, &clock);
        put_stack(out, view, &samples.items[i]);
    }
    vec_free(&samples);
    return result;
}
