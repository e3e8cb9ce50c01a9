/* The syntax of event lists: commas, groups, "pmu/terms/" and modifiers. */
#include <strings.h>

#include "profiler/event/arm_lookup.h"
#include "profiler/event/lookup.h"

#define EVENT_NAME_MAX 255
#define EVENTS_MAX 1024

/* As in perf, h is not H and p is not P. */
static bool is_modifiers(const char *text)
{
    return *text && !text[strspn(text, "uUkKhHGpPS")];
}

static int apply_modifiers(struct event *event, const char *letters, struct error *error)
{
    bool user = strpbrk(letters, "uU"), in_kernel = strpbrk(letters, "kK");
    bool hypervisor = strchr(letters, 'h');
    bool host = strchr(letters, 'H'), guest = strchr(letters, 'G');
    unsigned precise = 0;

    for (const char *at = letters; *at; at++)
        precise += *at == 'p';
    if (precise > 3)
        return error_set(error, EINVAL, "%s asks for more precision than there is; ppp is the most",
                         event->name);

    event->modes_chosen = user || in_kernel || hypervisor;
    event->most_precise = strchr(letters, 'P');
    event->reads_group = event->group && strchr(letters, 'S');
    vec_for_each(part, &event->parts) {
        part->attr.precise_ip = precise;
        part->attr.exclude_user = event->modes_chosen && !user;
        part->attr.exclude_kernel = event->modes_chosen && !in_kernel;
        part->attr.exclude_hv = event->modes_chosen && !hypervisor;
        part->attr.exclude_guest = host && !guest;
        part->attr.exclude_host = guest && !host;
    }
    /* The kernel would ignore the bit, and count the host's. */
    if (guest && !host && !event->problem && !event_takes_counter(event))
        event_refuse(event, EOPNOTSUPP,
                     "only a hardware event can be confined to guests; leave out G");
    return 0;
}

static int take_rate(struct event *event, const char *term, uint64_t *rate, struct error *error)
{
    const char *digits = strchr(term, '=') + 1;
    char *end;

    if (event->period || event->frequency)
        return error_set(error, EINVAL,
                         "%s has two rates; give it one period= or freq=", event->name);
    errno = 0;
    *rate = strtoull(digits, &end, strncasecmp(digits, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*digits) || *end || errno || !*rate || *rate > INT64_MAX)
        return error_set(error, EINVAL,
                         "'%s' needs a whole number above 0, as in period=1000 or freq=99", term);
    return 0;
}

/* Takes period= and freq=, and copies the other terms to `rest`. Cuts `terms` up. */
static int take_rates(struct event *event, char *terms, char rest[EVENT_NAME_MAX + 1],
                      struct error *error)
{
    char *position, *end = rest;
    int result = 0;

    *rest = 0;
    for (char *term = strtok_r(terms, ", ", &position); term && !result;
         term = strtok_r(NULL, ", ", &position)) {
        if (strncasecmp(term, "period=", 7) == 0)
            result = take_rate(event, term, &event->period, error);
        else if (strncasecmp(term, "freq=", 5) == 0)
            result = take_rate(event, term, &event->frequency, error);
        else
            end = stpcpy(stpcpy(end, end == rest ? "" : ","), term);
    }
    return result;
}

/* Where the modifiers start, or else the end of the text. */
static char *find_modifiers(char *text)
{
    char *slash = strrchr(text, '/'), *colon = strrchr(text, ':');

    if (slash)
        return slash + 1 + (slash[1] == ':');
    return colon && is_modifiers(colon + 1) ? colon + 1 : text + strlen(text);
}

/* S belongs to the group, so a member is called by its usual name. */
static void drop_group_modifier(char *name)
{
    char *first = find_modifiers(name), *kept = first;

    for (const char *at = first; *at; at++)
        if (*at != 'S')
            *kept++ = *at;
    *(kept == first && kept[-1] == ':' ? kept - 1 : kept) = 0;
}

/* Cuts `text` up. */
static int resolve(struct event_list *list, char *text, struct event *event, struct error *error)
{
    char *slash = strchr(text, '/'), *end = slash ? strchr(slash + 1, '/') : NULL;
    char *modifiers = find_modifiers(text);
    char terms[EVENT_NAME_MAX + 1];
    int result;

    if (slash && !end)
        return error_set(
            error, EINVAL,
            "'%s' is incomplete; write it as in cpu/event=0x3c/ or cycles/period=100000/", text);
    if (slash && (end != strrchr(text, '/') || (*modifiers && !is_modifiers(modifiers))))
        return error_set(error, EINVAL,
                         "in '%s', only modifiers may follow the second slash; put a comma between "
                         "events, or use " MODIFIERS_IN_WORDS,
                         text);
    if (slash) {
        *slash = *end = 0;
        result = take_rates(event, slash + 1, terms, error);
        if (!result)
            result = lookup_terms(list, text, terms, event, error);
    } else {
        if (*modifiers)
            modifiers[-1] = 0;
        result = lookup_name(list, text, event, error);
    }
    if (!result)
        result = apply_modifiers(event, modifiers, error);
    if (!result && event->reads_group)
        drop_group_modifier(event->name);
    return result;
}

static bool is_on_some_cores(const struct event_list *list, const struct event *event)
{
    const struct pmu *pmu = event->parts.count ? event->parts.items[0].pmu : NULL;

    return pmu && pmu->is_core &&
           (list->pmus.misses_cpus || event->parts.count < list->pmus.core_count);
}

/* A group's modifiers become part of each member's name. */
static int add_event(struct event_list *list, const char *start, size_t length, unsigned group,
                     const char *group_modifiers, struct error *error)
{
    struct event event = {.unit = "events", .group = group};
    char text[EVENT_NAME_MAX + 1];

    while (length && *start == ' ')
        start++, length--;
    while (length && start[length - 1] == ' ')
        length--;
    if (!length)
        return error_set(error, EINVAL,
                         "an event's name is empty; write a list as in "
                         "cycles,page-faults");
    if (length + 1 + strlen(group_modifiers) > EVENT_NAME_MAX)
        return error_set(error, EINVAL,
                         "'%.40s...' is too long for an event; put commas between "
                         "events",
                         start);
    if (list->events.count >= EVENTS_MAX)
        return error_set(error, EINVAL, "more than %d events; ask for fewer", EVENTS_MAX);

    snprintf(text, sizeof(text), "%.*s", (int)length, start);
    bool needs_colon = !strchr(text, '/') && !*find_modifiers(text);
    snprintf(text + length, sizeof(text) - length, "%s%s",
             *group_modifiers && needs_colon ? ":" : "", group_modifiers);

    event.name = strdup(text);
    int result = event.name ? resolve(list, text, &event, error) : error_no_memory(error);
    if (!result && arm_review(list, &event))
        result = error_no_memory(error);
    event.partial = is_on_some_cores(list, &event);
    if (!result && vec_push(&list->events, event))
        result = error_no_memory(error);
    if (result)
        event_free(&event);
    return result;
}

/* Up to the next comma or brace that is not between a PMU's slashes. */
static size_t event_length(const char *text)
{
    bool in_terms = false;
    size_t length = 0;

    for (; text[length] && !strchr(in_terms ? "{}" : ",{}", text[length]); length++)
        in_terms ^= text[length] == '/';
    return length;
}

static int bad_group(const char *text, struct error *error)
{
    return error_set(error, EINVAL,
                     "cannot read the group in '%.200s'; write it as in "
                     "'{cycles,instructions}:u', in quotes",
                     text);
}

/*
 * The kernel wants the members of a group on the same CPU, or all on "any CPU". A software member
 * has no PMU to say which of a hybrid machine's groups it joins, so it too takes a counter on each
 * CPU.
 */
static void align_members(struct event *first, struct event *end)
{
    bool needs_cpu = false, has_bound = false, has_unbound = false, reads_group = false;

    for (const struct event *member = first; member < end; member++) {
        reads_group |= member->reads_group;
        vec_for_each(part, &member->parts) {
            needs_cpu |= part->needs_cpu;
            has_bound |= part->pmu && part->pmu->is_core;
            has_unbound |= !part->pmu;
        }
    }
    for (struct event *member = first; member < end; member++) {
        member->reads_group = reads_group;
        vec_for_each(part, &member->parts)
            part->needs_cpu = needs_cpu || (has_bound && has_unbound);
    }
}

/* Starts on the opening brace, and leaves *at after the group. */
static int add_group(struct event_list *list, const char **at, struct error *error)
{
    const char *start = *at, *close = start + 1 + strcspn(start + 1, "{}");
    char modifiers[16] = "";

    if (*close != '}')
        return bad_group(start, error);
    size_t tail = strcspn(close + 1, ",");
    if (tail && close[1] == ':' && tail <= sizeof(modifiers))
        memcpy(modifiers, close + 2, tail - 1);
    if (tail && !is_modifiers(modifiers))
        return bad_group(start, error);

    size_t first = list->events.count;
    list->group_count++;
    for (const char *member = start + 1; member <= close;) {
        size_t length = event_length(member);
        int result = add_event(list, member, length, list->group_count, modifiers, error);

        if (result)
            return result;
        member += length + 1;
    }
    align_members(list->events.items + first, list->events.items + list->events.count);
    *at = close + 1 + tail;
    return 0;
}

int event_list_parse(struct event_list *list, const char *text, struct error *error)
{
    if (event_list_load_pmus(list))
        return error_no_memory(error);
    for (const char *at = text;; at++) {
        int result;

        at += strspn(at, " ");
        if (*at == '{') {
            result = add_group(list, &at, error);
        } else {
            size_t length = event_length(at);

            result = at[length] && at[length] != ',' ? bad_group(text, error)
                                                     : add_event(list, at, length, 0, "", error);
            at += length;
        }
        if (result || !*at)
            return result;
    }
}
