#include "profiler/model/census.h"

#include "profiler/model/call_tree.h"

static uint32_t outermost_module(const struct catalog *catalog, uint32_t stack)
{
    const struct stack_node *node = &catalog->stacks.items[stack];

    while (node->parent != NO_ID)
        node = &catalog->stacks.items[node->parent];
    return catalog->locations.items[node->location].module;
}

static int add_breakage(struct census *census, const struct catalog *catalog,
                        const struct breakage *breakage)
{
    const struct module_info *modules = catalog->modules.items;

    vec_for_each(known, &census->breakages) {
        if (known->end == breakage->end &&
            modules[known->module].name == modules[breakage->module].name) {
            known->samples += breakage->samples;
            return 0;
        }
    }
    return vec_push(&census->breakages, *breakage);
}

int census_add(struct census *census, const struct catalog *catalog, const struct sample *sample,
               const struct cost *cost)
{
    cost_add(&census->shown, cost);
    cost_add(&census->recorded, cost);
    if (sample->preempted)
        cost_add(&census->preempted, cost);
    census->ends[sample->end] += cost->samples;
    if (sample->methods & STACK_BY_FRAME_POINTER)
        census->by_frame_pointer += cost->samples;
    if (sample->methods & STACK_BY_JOINING)
        census->by_joining += cost->samples;
    if (sample->methods & STACK_BY_INSTRUCTIONS)
        census->by_instructions += cost->samples;
    if (!sample_is_truncated(sample))
        return 0;

    struct breakage breakage = {outermost_module(catalog, sample->stack), sample->end,
                                cost->samples};
    return add_breakage(census, catalog, &breakage);
}

void census_free(struct census *census)
{
    vec_free(&census->breakages);
}

double census_whole_share(const struct census *census)
{
    uint64_t samples = census->shown.samples;

    return samples ? (double)census->ends[STACK_WHOLE] / (double)samples : 0;
}

double census_coverage(const struct census *census, const struct event_info *event)
{
    if (!event->totals.has_counted || !event->totals.counted)
        return -1;
    return (double)census->recorded.weight / (double)event->totals.counted;
}

const char *stack_end_name(enum stack_end end)
{
    static const char *const names[STACK_END_COUNT] = {
        [STACK_WHOLE] = "whole",
        [STACK_NOT_RECORDED] = "not_recorded",
        [STACK_COPY_EXHAUSTED] = "copy_exhausted",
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
