#include "profiler/event/survey.h"

#include <fnmatch.h>
#include <strings.h>

#include "profiler/event/arm_pmu.h"
#include "profiler/event/generic.h"
#include "profiler/event/lookup.h"
#include "profiler/event/trial.h"

/* Closing a tracepoint takes tens of milliseconds, so a few speak for the thousands. */
#define TRACEPOINTS_TRIED 8

struct surveyor {
    struct survey *survey;
    const char *pattern;
    struct event_list list;
    bool failed;
};

struct outcome {
    bool opens;
    struct error reason;
};

const char *event_kind_name(enum event_kind kind)
{
    static const char *const names[KIND_COUNT] = {"hardware", "cache", "software",
                                                  "pmu",      "model", "tracepoint"};

    return names[kind];
}

bool survey_matches(const char *pattern, const char *name)
{
    if (!pattern)
        return true;
    return strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0
                                   : strcasestr(name, pattern) != NULL;
}

static bool is_wanted(const struct surveyor *surveyor, enum event_kind kind, const char *name)
{
    return survey_matches(surveyor->pattern, name) ||
           strcasecmp(surveyor->pattern, event_kind_name(kind)) == 0;
}

static void try_event(struct surveyor *surveyor, const char *name, struct outcome *outcome)
{
    struct event_list *list = &surveyor->list;

    outcome->opens = false;
    event_list_clear(list);
    if (event_list_parse(list, name, &outcome->reason))
        return;

    const struct event *event = &list->events.items[0];
    const struct pmu *pmu = event->parts.count ? event->parts.items[0].pmu : NULL;
    bool needs_all_cpus = pmu && pmu->is_uncore;
    surveyor->failed |= trial_settle(list, needs_all_cpus ? &pmu->cpus : NULL) != 0;
    outcome->opens = !event->problem;
    outcome->reason = event->reason;
    if (outcome->opens && needs_all_cpus)
        error_describe(&outcome->reason, "with -a only");
}

static void free_entry(struct survey_entry *entry)
{
    free(entry->name);
    free(entry->description);
    free(entry->reason);
}

static void add_entry(struct surveyor *surveyor, enum event_kind kind, const char *name,
                      const char *description, const struct outcome *outcome)
{
    struct survey_entry entry = {kind, strdup(name), strdup(description), outcome->opens,
                                 strdup(outcome->reason.message)};

    if (!entry.name || !entry.description || !entry.reason ||
        vec_push(&surveyor->survey->entries, entry)) {
        free_entry(&entry);
        surveyor->failed = true;
    }
}

static void add_tried(struct surveyor *surveyor, enum event_kind kind, const char *name,
                      const char *description)
{
    struct outcome outcome;

    try_event(surveyor, name, &outcome);
    add_entry(surveyor, kind, name, description, &outcome);
}

static void survey_generic(struct surveyor *surveyor, enum event_kind kind, uint32_t type)
{
    struct generic_event event;

    for (size_t i = 0; generic_event_at(i, &event); i++) {
        char description[160];

        if (event.type != type || !(is_wanted(surveyor, kind, event.name) ||
                                    (event.alias && is_wanted(surveyor, kind, event.alias))))
            continue;
        snprintf(description, sizeof(description), event.alias ? "%s (also %s)" : "%s",
                 event.description, event.alias);
        add_tried(surveyor, kind, event.name, description);
    }
}

static void survey_pmu(struct surveyor *surveyor, const struct pmu *pmu)
{
    struct names names;

    surveyor->failed |= pmu_alias_names(pmu, &names) != 0;
    vec_for_each(alias_name, &names.list) {
        struct pmu_alias alias;
        char name[256], description[320];

        snprintf(name, sizeof(name), "%s/%s/", pmu->name, *alias_name);
        if (!is_wanted(surveyor, KIND_PMU, name) || !pmu_find_alias(pmu, *alias_name, &alias))
            continue;
        snprintf(description, sizeof(description), "%s%s%s", alias.terms,
                 alias.unit[0] ? ", in " : "", alias.unit);
        add_tried(surveyor, KIND_PMU, name, description);
    }
    names_free(&names);
}

/* An ARMv7 core's table replaces its sysfs names, which are the same whatever the core lacks. */
static bool survey_arm_core(struct surveyor *surveyor, const struct pmu *pmu)
{
    struct arm_pmu arm;
    char name[256];

    if (!arm_pmu_identify(pmu, &arm) || !arm.core)
        return false;
    for (const struct arm_event *event = arm_events; event->name; event++) {
        if (surveyor->list.pmus.core_count > 1)
            snprintf(name, sizeof(name), "%s/%s/", pmu->name, event->name);
        else
            snprintf(name, sizeof(name), "%s", event->name);
        if (arm_event_is_listed(arm.core, event) && is_wanted(surveyor, KIND_MODEL, name))
            add_tried(surveyor, KIND_MODEL, name, event->description);
    }
    return true;
}

static void survey_model(struct surveyor *surveyor)
{
    struct names names = {0}, descriptions = {0};

    surveyor->failed |= model_names(&names, &descriptions) != 0;
    for (size_t i = 0; i < names.list.count; i++)
        if (is_wanted(surveyor, KIND_MODEL, names.list.items[i]))
            add_tried(surveyor, KIND_MODEL, names.list.items[i], descriptions.list.items[i]);
    names_free(&names);
    names_free(&descriptions);
}

static void survey_tracepoints(struct surveyor *surveyor)
{
    /* Those of system calls need less privilege than the others. */
    struct outcome outcomes[2] = {0};
    unsigned tried[2] = {0};
    struct names names = {0};

    if (tracepoint_names(&names, &outcomes[0].reason) &&
        (is_wanted(surveyor, KIND_TRACEPOINT, "") || strchr(surveyor->pattern, ':')))
        add_entry(surveyor, KIND_TRACEPOINT, "SUBSYSTEM:NAME", "Any tracepoint", &outcomes[0]);
    vec_for_each(name, &names.list) {
        bool is_call = strncmp(*name, "syscalls:", 9) == 0;

        if (!is_wanted(surveyor, KIND_TRACEPOINT, *name))
            continue;
        if (tried[is_call]++ < (surveyor->pattern ? TRACEPOINTS_TRIED : 1))
            try_event(surveyor, *name, &outcomes[is_call]);
        add_entry(surveyor, KIND_TRACEPOINT, *name, "Tracepoint", &outcomes[is_call]);
    }
    names_free(&names);
}

int survey_take(const char *pattern, struct survey *survey)
{
    struct surveyor surveyor = {.survey = survey, .pattern = pattern};
    bool has_table = false;

    *survey = (struct survey){0};
    if (event_list_load_pmus(&surveyor.list))
        return -ENOMEM;
    survey_generic(&surveyor, KIND_HARDWARE, PERF_TYPE_HARDWARE);
    survey_generic(&surveyor, KIND_CACHE, PERF_TYPE_HW_CACHE);
    survey_generic(&surveyor, KIND_SOFTWARE, PERF_TYPE_SOFTWARE);
    vec_for_each(pmu, &surveyor.list.pmus.list) {
        if (survey_arm_core(&surveyor, pmu))
            has_table = true;
        else
            survey_pmu(&surveyor, pmu);
    }
    if (!has_table)
        survey_model(&surveyor);
    survey_tracepoints(&surveyor);
    event_list_free(&surveyor.list);
    return surveyor.failed ? -ENOMEM : 0;
}

void survey_free(struct survey *survey)
{
    vec_for_each(entry, &survey->entries)
        free_entry(entry);
    vec_free(&survey->entries);
}
