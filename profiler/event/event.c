#include "profiler/event/event.h"

#include "profiler/event/arm/pmu.h"

int event_add_part(const struct event_list *list, struct event *event, const struct pmu *pmu,
                   const struct perf_event_attr *attr)
{
    const struct pmus *pmus = &list->pmus;

    vec_for_each(core, &pmus->list) {
        if (!pmu && core->is_core && pmus->core_count == 1 && attr_is_for_cores(attr))
            pmu = core;
    }

    bool is_bound =
        pmu && (pmu->is_uncore || (pmu->is_core && (pmus->core_count > 1 || pmus->misses_cpus)));

    return vec_push(&event->parts,
                    (struct event_part){.attr = *attr, .pmu = is_bound ? pmu : NULL});
}

static int add_hybrid_part(const struct event_list *list, struct event *event,
                           const struct pmu *pmu, struct perf_event_attr attr)
{
    /* x86 takes a generic event's PMU in the top half of its config; ARM only from Linux 6.6. */
    bool is_x86 = strncmp(pmu->name, "cpu_", 4) == 0;
    bool is_raw = attr.type == PERF_TYPE_RAW;

    if (is_raw)
        attr.type = pmu->type;
    else if (is_x86)
        attr.config |= (uint64_t)pmu->type << 32;
    if (event_add_part(list, event, pmu, &attr))
        return -ENOMEM;
    event->parts.items[event->parts.count - 1].needs_cpu = !is_raw && !is_x86;
    return 0;
}

int event_add_core_parts(const struct event_list *list, struct event *event, const struct pmu *pmu,
                         uint32_t type, uint64_t config)
{
    struct perf_event_attr attr = {.type = type, .config = config};

    if (list->pmus.core_count < 2)
        return event_add_part(list, event, NULL, &attr);
    vec_for_each(core, &list->pmus.list) {
        if (core->is_core && (!pmu || pmu == core) && add_hybrid_part(list, event, core, attr))
            return -ENOMEM;
    }
    return 0;
}

void event_cpus(const struct event *event, struct cpus *cpus)
{
    *cpus = (struct cpus){0};
    vec_for_each(part, &event->parts) {
        if (part->pmu)
            cpus_add_all(cpus, &part->pmu->cpus);
    }
}

void event_free(struct event *event)
{
    free(event->name);
    vec_free(&event->parts);
}

int event_list_load_pmus(struct event_list *list)
{
    if (list->has_pmus)
        return 0;
    if (pmus_load(&list->pmus))
        return -ENOMEM;
    arm_pmus_find_cpus(&list->pmus);
    list->has_pmus = true;
    return 0;
}

struct event *event_list_add(struct event_list *list, const char *name,
                             const struct perf_event_attr *attr)
{
    struct event event = {.name = strdup(name), .unit = "events"};

    if (event.name && !event_add_part(list, &event, NULL, attr) && !vec_push(&list->events, event))
        return &list->events.items[list->events.count - 1];
    event_free(&event);
    return NULL;
}

void event_list_clear(struct event_list *list)
{
    while (list->events.count)
        event_free(&list->events.items[--list->events.count]);
}

void event_list_free(struct event_list *list)
{
    event_list_clear(list);
    vec_free(&list->events);
    pmus_free(&list->pmus);
    notices_free(&list->notices);
    *list = (struct event_list){0};
}
