#include "profiler/count/ratio.h"

#define CACHE_MISS_BIT (UINT32_C(1) << 16)

static const struct {
    uint32_t event, base;
    double factor;
    const char *unit;
} hardware_ratios[] = {
    {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, 1, "instructions per cycle"},
    {PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES, 100, "% of cache references"},
    {PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 100, "% of branches"},
    {PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_CPU_CYCLES, 100, "% of cycles"},
    {PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_CPU_CYCLES, 100, "% of cycles"},
};

static bool is_base(const struct event *base, const struct event *event, uint32_t code)
{
    if (base->problem || base->parts.count != event->parts.count)
        return false;

    const struct event_part *a = &base->parts.items[0], *b = &event->parts.items[0];
    return a->attr.type == b->attr.type && (uint32_t)a->attr.config == code && a->pmu == b->pmu &&
           a->attr.exclude_user == b->attr.exclude_user &&
           a->attr.exclude_kernel == b->attr.exclude_kernel;
}

/* A member of the event's own group is the best base: it was counted over the very same time. */
static bool find_base(const struct event_list *list, const struct event *event, uint32_t code,
                      struct ratio *ratio)
{
    bool found = false;

    for (size_t i = 0; i < list->events.count; i++) {
        const struct event *base = &list->events.items[i];

        if (is_base(base, event, code) &&
            (!found || (event->group && base->group == event->group))) {
            ratio->base = i;
            found = true;
        }
    }
    return found;
}

bool ratio_find(const struct event_list *list, const struct event *event, struct ratio *ratio)
{
    if (event->problem)
        return false;

    const struct perf_event_attr *attr = &event->parts.items[0].attr;
    uint32_t code = (uint32_t)attr->config;
    if (attr_is_clock(attr)) {
        *ratio = (struct ratio){RATIO_OF_ELAPSED, 1, "CPUs used"};
        return true;
    }
    if (attr->type == PERF_TYPE_HW_CACHE && (code & CACHE_MISS_BIT)) {
        *ratio = (struct ratio){.factor = 100, .unit = "% of accesses"};
        return find_base(list, event, code & ~CACHE_MISS_BIT, ratio);
    }
    for (size_t i = 0; attr->type == PERF_TYPE_HARDWARE && i < ARRAY_COUNT(hardware_ratios); i++) {
        if (hardware_ratios[i].event == code) {
            *ratio = (struct ratio){0, hardware_ratios[i].factor, hardware_ratios[i].unit};
            return find_base(list, event, hardware_ratios[i].base, ratio);
        }
    }
    return false;
}
