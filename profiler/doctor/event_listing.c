#include "profiler/doctor/event_listing.h"

#include <fnmatch.h>
#include <strings.h>

#include "profiler/event/arm/pmu.h"
#include "profiler/event/generic.h"
#include "profiler/event/libpfm.h"
#include "profiler/event/tracepoint.h"
#include "profiler/perf/event_check.h"

/* Closing a tracepoint takes tens of milliseconds, so only a few are tried, and the result
 * of the last one is assumed for the rest. */
#define TRACEPOINTS_TRIED 8

struct lister {
    struct event_listing *listed;
    const char *pattern;
    struct event_list list;
    bool failed;
};

struct open_outcome {
    bool opens;
    struct error reason;
};

const char *event_kind_name(enum event_kind kind)
{
    static const char *const names[KIND_COUNT] = {"hardware", "cache", "software",
                                                  "pmu",      "model", "tracepoint"};

    return names[kind];
}

bool event_listing_matches(const char *pattern, const char *name)
{
    if (!pattern)
        return true;
    return strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0
                                   : strcasestr(name, pattern) != NULL;
}

static bool is_wanted(const struct lister *lister, enum event_kind kind, const char *name)
{
    return event_listing_matches(lister->pattern, name) ||
           strcasecmp(lister->pattern, event_kind_name(kind)) == 0;
}

static void try_event(struct lister *lister, const char *name, struct open_outcome *outcome)
{
    struct event_list *list = &lister->list;

    outcome->opens = false;
    event_list_clear(list);
    if (event_list_parse(list, name, &outcome->reason))
        return;

    const struct event *event = &list->events.items[0];
    const struct pmu *pmu = event->parts.count ? event->parts.items[0].pmu : NULL;
    bool needs_all_cpus = pmu && pmu->is_uncore;
    lister->failed |= event_check_settle(list, needs_all_cpus ? &pmu->cpus : NULL) != 0;
    outcome->opens = !event->problem;
    outcome->reason = event->reason;
    if (outcome->opens && needs_all_cpus)
        error_describe(&outcome->reason, "with -a only");
}

static void free_entry(struct listed_event *entry)
{
    free(entry->name);
    free(entry->description);
    free(entry->reason);
}

static void add_entry(struct lister *lister, enum event_kind kind, const char *name,
                      const char *description, const struct open_outcome *outcome)
{
    struct listed_event entry = {kind, strdup(name), strdup(description), outcome->opens,
                                 strdup(outcome->reason.message)};

    if (!entry.name || !entry.description || !entry.reason ||
        vec_push(&lister->listed->entries, entry)) {
        free_entry(&entry);
        lister->failed = true;
    }
}

static void add_tried(struct lister *lister, enum event_kind kind, const char *name,
                      const char *description)
{
    struct open_outcome outcome;

    try_event(lister, name, &outcome);
    add_entry(lister, kind, name, description, &outcome);
}

static void list_generic(struct lister *lister, enum event_kind kind, uint32_t type)
{
    struct generic_event event;

    for (size_t i = 0; generic_event_at(i, &event); i++) {
        char description[160];

        if (event.type != type || !(is_wanted(lister, kind, event.name) ||
                                    (event.alias && is_wanted(lister, kind, event.alias))))
            continue;
        snprintf(description, sizeof(description), event.alias ? "%s (also %s)" : "%s",
                 event.description, event.alias);
        add_tried(lister, kind, event.name, description);
    }
}

static void list_pmu(struct lister *lister, const struct pmu *pmu)
{
    struct names names;

    lister->failed |= pmu_alias_names(pmu, &names) != 0;
    vec_for_each(alias_name, &names.list) {
        struct pmu_alias alias;
        char name[256], description[320];

        snprintf(name, sizeof(name), "%s/%s/", pmu->name, *alias_name);
        if (!is_wanted(lister, KIND_PMU, name) || !pmu_find_alias(pmu, *alias_name, &alias))
            continue;
        snprintf(description, sizeof(description), "%s%s%s", alias.terms,
                 alias.unit[0] ? ", in " : "", alias.unit);
        add_tried(lister, KIND_PMU, name, description);
    }
    names_free(&names);
}

/* An ARMv7 core's table replaces its sysfs names, which are the same whatever the core lacks. */
static bool list_arm_core(struct lister *lister, const struct pmu *pmu)
{
    struct arm_pmu arm;
    char name[256];

    if (!arm_pmu_identify(pmu, &arm) || !arm.core)
        return false;
    for (const struct arm_event *event = arm_events; event->name; event++) {
        if (lister->list.pmus.core_count > 1)
            snprintf(name, sizeof(name), "%s/%s/", pmu->name, event->name);
        else
            snprintf(name, sizeof(name), "%s", event->name);
        if (arm_event_is_listed(arm.core, event) && is_wanted(lister, KIND_MODEL, name))
            add_tried(lister, KIND_MODEL, name, event->description);
    }
    return true;
}

static void list_model(struct lister *lister)
{
    struct names names = {0}, descriptions = {0};

    lister->failed |= libpfm_names(&names, &descriptions) != 0;
    for (size_t i = 0; i < names.list.count; i++)
        if (is_wanted(lister, KIND_MODEL, names.list.items[i]))
            add_tried(lister, KIND_MODEL, names.list.items[i], descriptions.list.items[i]);
    names_free(&names);
    names_free(&descriptions);
}

static void list_tracepoints(struct lister *lister)
{
    /* Those of system calls need less privilege than the others. */
    struct open_outcome outcomes[2] = {0};
    unsigned tried[2] = {0};
    struct names names = {0};

    if (tracepoint_names(&names, &outcomes[0].reason) &&
        (is_wanted(lister, KIND_TRACEPOINT, "") || strchr(lister->pattern, ':')))
        add_entry(lister, KIND_TRACEPOINT, "SUBSYSTEM:NAME", "Any tracepoint", &outcomes[0]);
    vec_for_each(name, &names.list) {
        bool is_call = strncmp(*name, "syscalls:", 9) == 0;

        if (!is_wanted(lister, KIND_TRACEPOINT, *name))
            continue;
        if (tried[is_call]++ < (lister->pattern ? TRACEPOINTS_TRIED : 1))
            try_event(lister, *name, &outcomes[is_call]);
        add_entry(lister, KIND_TRACEPOINT, *name, "Tracepoint", &outcomes[is_call]);
    }
    names_free(&names);
}

int event_listing_take(const char *pattern, struct event_listing *listed)
{
    struct lister lister = {.listed = listed, .pattern = pattern};
    bool has_table = false;

    *listed = (struct event_listing){0};
    if (event_list_load_pmus(&lister.list))
        return -ENOMEM;
    list_generic(&lister, KIND_HARDWARE, PERF_TYPE_HARDWARE);
    list_generic(&lister, KIND_CACHE, PERF_TYPE_HW_CACHE);
    list_generic(&lister, KIND_SOFTWARE, PERF_TYPE_SOFTWARE);
    vec_for_each(pmu, &lister.list.pmus.list) {
        if (list_arm_core(&lister, pmu))
            has_table = true;
        else
            list_pmu(&lister, pmu);
    }
    if (!has_table)
        list_model(&lister);
    list_tracepoints(&lister);
    event_list_free(&lister.list);
    return lister.failed ? -ENOMEM : 0;
}

void event_listing_free(struct event_listing *listed)
{
    vec_for_each(entry, &listed->entries)
        free_entry(entry);
    vec_free(&listed->entries);
}
