#include "profiler/cli/record/record_summary.h"

#include <inttypes.h>

#include "internal/buffer.h"
#include "internal/shell.h"
#include "profiler/cli/common/cli.h"
#include "profiler/model/text.h"

static int count_sample(struct sink *sink, const struct sample *sample, struct error *error)
{
    struct record_summary *summary = (struct record_summary *)sink;
    struct cost cost = cost_of_sample(sample->period);

    if (sample_quality_add(&summary->qualities[sample->event], summary->catalog, sample, &cost))
        return error_no_memory(error);
    return summary->destination->add_sample(summary->destination, sample, error);
}

static int pass_flush(struct sink *sink, struct error *error)
{
    struct sink *destination = ((struct record_summary *)sink)->destination;

    return destination->flush(destination, error);
}

int record_summary_init(struct record_summary *summary, const struct catalog *catalog,
                        struct sink *destination)
{
    *summary = (struct record_summary){
        .sink = {.add_sample = count_sample, .flush = pass_flush},
        .destination = destination,
        .catalog = catalog,
        .qualities = calloc(catalog->events.count, sizeof(*summary->qualities)),
    };
    return summary->qualities ? 0 : -ENOMEM;
}

static void print_event(const struct catalog *catalog, const struct event_info *event,
                        const struct sample_quality *quality)
{
    uint64_t samples = quality->shown.samples;
    char stacks[80] = "", joined[80] = "";

    if (quality->unwound.samples)
        snprintf(stacks, sizeof(stacks), ", %s whole stacks",
                 text_percent(sample_quality_whole_share(quality), 1).text);
    if (quality->by_joining)
        snprintf(joined, sizeof(joined), " (%s joined)",
                 text_percent((double)quality->by_joining, (double)quality->unwound.samples).text);
    cli_note("%s: %" PRIu64 " sample%s, %" PRIu64 " lost%s%s", catalog_text(catalog, event->name),
             samples, samples == 1 ? "" : "s", event->totals.lost, stacks, joined);
}

static struct figure size_text(uint64_t size)
{
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), size < 1000000 ? "%.1f KB" : "%.1f MB",
             (double)size / (size < 1000000 ? 1e3 : 1e6));
    return figure;
}

void record_summary_print(const struct record_summary *summary, const char *path, uint64_t size)
{
    const struct catalog *catalog = summary->catalog;
    struct notices notices = {0};
    size_t shown = 0;

    for (uint32_t event = 0; event < catalog->events.count; event++)
        cli_have_memory(
            sample_quality_explain(&summary->qualities[event], catalog, event, &notices));

    cli_show_notices(&notices, &shown);
    notices_free(&notices);

    for (uint32_t event = 0; event < catalog->events.count; event++)
        print_event(catalog, &catalog->events.items[event], &summary->qualities[event]);
    cli_note("wrote %s (%s)", path, size_text(size).text);
}

void record_summary_print_line(const struct record_summary *summary, const char *path,
                               uint64_t size)
{
    uint64_t samples = 0, lost = 0;

    for (size_t event = 0; event < summary->catalog->events.count; event++) {
        samples += summary->qualities[event].shown.samples;
        lost += summary->catalog->events.items[event].totals.lost;
    }
    cli_note("wrote %s (%s): %" PRIu64 " sample%s, %" PRIu64 " lost", path, size_text(size).text,
             samples, samples == 1 ? "" : "s", lost);
}

bool record_summary_has_samples(const struct record_summary *summary)
{
    for (size_t event = 0; event < summary->catalog->events.count; event++)
        if (summary->qualities[event].shown.samples)
            return true;
    return false;
}

void record_summary_suggest(const char *path)
{
    struct buffer command = {0};

    shell_append_word(&command, "pmcprof");
    shell_append_word(&command, "report");
    if (strcmp(path, DEFAULT_RECORDING) != 0) {
        shell_append_word(&command, "-i");
        shell_append_word(&command, path);
    }
    cli_note("next: %s    (add -o flame.svg for a flame graph)", buffer_text(&command));
    buffer_free(&command);
}

void record_summary_free(struct record_summary *summary)
{
    for (size_t event = 0; summary->qualities && event < summary->catalog->events.count; event++)
        sample_quality_free(&summary->qualities[event]);
    free(summary->qualities);
}
