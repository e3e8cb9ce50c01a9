#include "profiler/analysis/sample_quality.h"

#include "profiler/analysis/call_tree.h"

/* Where unwinding stopped. Python frames may go on beyond that. */
static uint32_t outermost_module(const struct catalog *catalog, uint32_t stack)
{
    uint32_t outermost = NO_ID;

    for (; stack != NO_ID; stack = catalog->stacks.items[stack].parent) {
        uint32_t module = catalog->locations.items[catalog->stacks.items[stack].location].module;

        if (outermost == NO_ID || catalog->modules.items[module].kind != MODULE_PYTHON)
            outermost = module;
    }
    return outermost;
}

static int add_truncation(struct sample_quality *quality, const struct catalog *catalog,
                          const struct truncation *truncation)
{
    const struct module_info *modules = catalog->modules.items;

    vec_for_each(known, &quality->truncations) {
        if (known->end == truncation->end &&
            modules[known->module].name == modules[truncation->module].name) {
            known->samples += truncation->samples;
            return 0;
        }
    }
    return vec_push(&quality->truncations, *truncation);
}

static enum stack_means weakest_means(uint8_t methods)
{
    if (methods & STACK_BY_JOINING)
        return MEANS_JOINING;
    if (methods & STACK_BY_FRAME_POINTER)
        return MEANS_FRAME_POINTERS;
    return methods & STACK_BY_INSTRUCTIONS ? MEANS_INSTRUCTIONS : MEANS_TABLES;
}

int sample_quality_add(struct sample_quality *quality, const struct catalog *catalog,
                       const struct sample *sample, const struct cost *cost)
{
    cost_add(&quality->shown, cost);
    cost_add(&quality->recorded, cost);
    if (sample->preempted)
        cost_add(&quality->preempted, cost);
    quality->ends[sample->end] += cost->samples;
    if (sample->end != STACK_NOT_RECORDED)
        cost_add(&quality->unwound, cost);
    if (sample->end == STACK_WHOLE)
        cost_add(&quality->whole_by[weakest_means(sample->methods)], cost);
    if (quality->shown.samples == cost->samples)
        quality->weighs_stacks =
            strcmp(catalog_text(catalog, catalog->events.items[sample->event].unit),
                   "nanoseconds") != 0;
    if (sample->methods & STACK_BY_FRAME_POINTER)
        quality->by_frame_pointer += cost->samples;
    if (sample->methods & STACK_BY_JOINING)
        quality->by_joining += cost->samples;
    if (sample->methods & STACK_JOIN_UNCONFIRMED)
        quality->unconfirmed_joins += cost->samples;
    if (sample->methods & STACK_BY_INSTRUCTIONS)
        quality->by_instructions += cost->samples;
    if (!sample_is_truncated(sample))
        return 0;

    struct truncation truncation = {outermost_module(catalog, sample->stack), sample->end,
                                    cost->samples};
    return add_truncation(quality, catalog, &truncation);
}

void sample_quality_free(struct sample_quality *quality)
{
    vec_free(&quality->truncations);
}

double sample_quality_share(const struct sample_quality *quality, const struct cost *part)
{
    if (quality->weighs_stacks && quality->unwound.weight)
        return cost_share(part, &quality->unwound);
    return quality->unwound.samples ? (double)part->samples / (double)quality->unwound.samples : 0;
}

double sample_quality_whole_share(const struct sample_quality *quality)
{
    struct cost whole = {0};

    for (size_t i = 0; i < MEANS_COUNT; i++)
        cost_add(&whole, &quality->whole_by[i]);
    return sample_quality_share(quality, &whole);
}

double sample_quality_coverage(const struct sample_quality *quality, const struct event_info *event)
{
    if (!event->totals.has_counted || !event->totals.counted)
        return -1;
    return (double)quality->recorded.weight / (double)event->totals.counted;
}

const char *stack_end_name(enum stack_end end)
{
    static const char *const names[STACK_END_COUNT] = {
        [STACK_WHOLE] = "whole",
        [STACK_NOT_RECORDED] = "not_recorded",
        [STACK_COPY_EXHAUSTED] = "copy_exhausted",
        [STACK_LARGEST_COPY_EXHAUSTED] = "copy_exhausted",
        [STACK_PAGE_NOT_COPIED] = "copy_exhausted",
        [STACK_SAMPLED_LATE] = "sampled_late",
        [STACK_NO_RULE] = "no_rule",
        [STACK_NO_FILE] = "no_file",
        [STACK_BAD_FRAME] = "bad_frame",
        [STACK_ALTERNATE_STACK] = "alternate_stack",
        [STACK_CHAIN_BROKEN] = "chain_broken",
        [STACK_TOO_DEEP] = "too_deep",
        [STACK_SHORTENED] = "shortened",
        [STACK_NO_USER_STATE] = "no_user_state",
    };

    return names[end];
}
