#include "profiler/event/lookup.h"

#include <strings.h>

#include "internal/buffer.h"
#include "profiler/event/arm/cores.h"
#include "profiler/event/arm_lookup.h"
#include "profiler/event/generic.h"
#include "profiler/event/libpfm.h"
#include "profiler/event/tracepoint.h"

static int known_unless(int result, struct error *error)
{
    return result ? error_no_memory(error) : 1;
}

static int lookup_generic(struct event_list *list, const struct pmu *pmu, const char *name,
                          struct event *event, struct error *error)
{
    struct generic_event generic;

    if (!generic_event_find(name, &generic) || (pmu && generic.type == PERF_TYPE_SOFTWARE))
        return 0;
    snprintf(event->unit, sizeof(event->unit), "%s", generic.unit);
    snprintf(event->plain_name, sizeof(event->plain_name), "%s", generic.name);
    event->kernel_only = generic.kernel_only;
    if (generic.type != PERF_TYPE_SOFTWARE)
        return known_unless(event_add_core_parts(list, event, pmu, generic.type, generic.config),
                            error);

    struct perf_event_attr attr = {.type = generic.type, .config = generic.config};
    /* A program can take half a million minor faults a second, too many to copy a stack for. */
    event->is_rare = !attr_is_clock(&attr) && attr.config != PERF_COUNT_SW_PAGE_FAULTS &&
                     attr.config != PERF_COUNT_SW_PAGE_FAULTS_MIN;
    return known_unless(event_add_part(list, event, NULL, &attr), error);
}

static int lookup_raw(struct event_list *list, const struct pmu *pmu, const char *name,
                      struct event *event, struct error *error)
{
    if (tolower((unsigned char)name[0]) != 'r')
        return 0;

    const char *digits = name + (strncasecmp(name + 1, "0x", 2) == 0 ? 3 : 1);
    if (!*digits || digits[strspn(digits, "0123456789abcdefABCDEF")])
        return 0;
    errno = 0;
    uint64_t code = strtoull(digits, NULL, 16);
    if (errno)
        return error_set(error, EINVAL, "the raw code %s is wider than 64 bits; check its digits",
                         name);
    return known_unless(event_add_core_parts(list, event, pmu, PERF_TYPE_RAW, code), error);
}

static int add_terms(struct event_list *list, const struct pmu *pmu, const char *terms,
                     struct event *event, struct error *error)
{
    struct perf_event_attr attr = {0};
    struct pmu_alias alias = {0};
    int result = pmu_encode(pmu, terms, &attr, &alias, error);

    if (result)
        return result;
    if (alias.unit[0])
        snprintf(event->unit, sizeof(event->unit), "%s", alias.unit);
    event->scale = alias.scale;
    return known_unless(event_add_part(list, event, pmu, &attr), error);
}

/* A bare name stands for that event on every PMU that has it, of the cores if any does. */
static int lookup_alias(struct event_list *list, const char *name, bool of_cores,
                        struct event *event, struct error *error)
{
    struct pmu_alias alias;
    int result = 0;

    vec_for_each(pmu, &list->pmus.list) {
        if (result >= 0 && pmu->is_core == of_cores && pmu_find_alias(pmu, name, &alias))
            result = add_terms(list, pmu, name, event, error);
    }
    return result;
}

/* Running out of memory here only costs the suggestion. */
static void gather_names(const struct event_list *list, const char *typed, struct names *names)
{
    struct generic_event generic;
    struct names more = {0};
    struct error ignored;

    for (size_t i = 0; generic_event_at(i, &generic); i++) {
        names_add(names, generic.name);
        if (generic.alias)
            names_add(names, generic.alias);
    }
    for (const struct arm_event *known = arm_events; known->name; known++)
        names_add(names, known->name);
    libpfm_names(names, &more);
    names_free(&more);
    vec_for_each(pmu, &list->pmus.list) {
        pmu_alias_names(pmu, &more);
        vec_for_each(name, &more.list)
            names_add(names, *name);
        names_free(&more);
    }
    if (strchr(typed, ':'))
        tracepoint_names(names, &ignored);
}

static int reject_name(const struct event_list *list, const char *name, struct error *error)
{
    struct spelling spelling = {.typed = name};
    struct names names = {0};

    gather_names(list, name, &names);
    vec_for_each(candidate, &names.list)
        spelling_offer(&spelling, *candidate);
    if (spelling.nearest)
        error_describe(error, "there is no event '%s'; did you mean '%s'?", name, spelling.nearest);
    else
        error_describe(error, "there is no event '%s'; 'pmcprof list' shows this machine's%s", name,
                       HAVE_PFM ? "" : " (a build with libpfm4-dev knows more names)");
    names_free(&names);
    return -EINVAL;
}

/* "cycles:x" is a bad modifier, not a tracepoint. */
static int reject_modifier(const char *name, struct error *error)
{
    struct generic_event generic;
    char head[sizeof(generic.name)];
    size_t length = strcspn(name, ":");

    snprintf(head, sizeof(head), "%.*s", (int)length, name);
    if (!name[length] || !generic_event_find(head, &generic))
        return 0;
    return error_set(error, EINVAL, "'%s' is not a modifier of %s; use " MODIFIERS_IN_WORDS,
                     name + length + 1, head);
}

int lookup_name(struct event_list *list, const char *name, struct event *event, struct error *error)
{
    snprintf(event->plain_name, sizeof(event->plain_name), "%s", name);

    int found = lookup_generic(list, NULL, name, event, error);

    if (!found)
        found = lookup_raw(list, NULL, name, event, error);
    if (!found)
        found = arm_lookup(list, NULL, name, event, error);
    if (!found)
        found = lookup_alias(list, name, true, event, error);
    if (!found)
        found = lookup_alias(list, name, false, event, error);
    if (!found)
        found = reject_modifier(name, error);
    if (!found)
        found = libpfm_lookup(list, name, event, error);
    if (!found)
        found = tracepoint_lookup(list, name, event, error);
    if (!found)
        found = arm_lookup_foreign(list, name, event);
    if (!found)
        found = reject_name(list, name, error);
    return found < 0 ? found : 0;
}

static int lookup_on_pmu(struct event_list *list, const struct pmu *pmu, const char *terms,
                         struct event *event, struct error *error)
{
    int found = pmu->is_core ? lookup_generic(list, pmu, terms, event, error) : 0;

    if (!found && pmu->is_core)
        found = lookup_raw(list, pmu, terms, event, error);
    if (!found && pmu->is_core)
        found = arm_lookup(list, pmu, terms, event, error);
    return found ? found : add_terms(list, pmu, terms, event, error);
}

static int reject_pmu(const struct event_list *list, const char *name, struct error *error)
{
    struct buffer known = {0};

    vec_for_each(pmu, &list->pmus.list)
        buffer_printf(&known, "%s%s", known.size ? ", " : "", pmu->name);
    error_describe(error, "there is no PMU '%s'; this machine has %s", name,
                   known.size ? buffer_text(&known) : "none in " PMU_DIRECTORY);
    buffer_free(&known);
    return -EINVAL;
}

int lookup_terms(struct event_list *list, const char *pmu_name, const char *terms,
                 struct event *event, struct error *error)
{
    const struct pmu *named = pmus_find(&list->pmus, pmu_name);
    bool means_cores = !named && strcasecmp(pmu_name, "cpu") == 0;
    int result = 0;

    if (!*terms && (means_cores || (named && named->is_core)))
        return error_set(error, EINVAL, "'%s//' names no event; write it as in %s/event=0x3c/",
                         pmu_name, pmu_name);
    if (!named && !means_cores && !*terms)
        return lookup_name(list, pmu_name, event, error);
    if (!named && !means_cores && generic_event_find(pmu_name, &(struct generic_event){0}))
        return error_set(error, EINVAL, "%s takes only period= or freq= between slashes, not '%s'",
                         pmu_name, terms);
    if (!named && !means_cores)
        return reject_pmu(list, pmu_name, error);
    if (means_cores && !list->pmus.core_count)
        event->problem = pmus_explain_absence(&event->reason);
    vec_for_each(pmu, &list->pmus.list) {
        if (result >= 0 && (pmu == named || (means_cores && pmu->is_core)))
            result = lookup_on_pmu(list, pmu, terms, event, error);
    }
    return result < 0 ? result : 0;
}
