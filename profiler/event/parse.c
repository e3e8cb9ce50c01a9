/* The syntax of event lists: commas, groups, "pmu/terms/" and modifiers. */
#include "profiler/event/arm_lookup.h"
#include "profiler/event/lookup.h"

#define EVENT_NAME_MAX 255
#define EVENTS_MAX 1024

static bool is_modifiers(const char *text)
{
    return *text && !text[strspn(text, "ukhpUKHP")];
}

static int apply_modifiers(struct event *event, const char *letters, struct error *error)
{
    bool user = strpbrk(letters, "uU"), in_kernel = strpbrk(letters, "kK");
    bool hypervisor = strpbrk(letters, "hH");
    unsigned precise = 0;

    for (const char *at = letters; *at; at++)
        precise += tolower((unsigned char)*at) == 'p';
    if (precise > 3)
        return error_set(error, EINVAL, "%s asks for more precision than there is; ppp is the most",
                         event->name);

    event->modes_chosen = user || in_kernel || hypervisor;
    vec_for_each(part, &event->parts) {
        part->attr.precise_ip = precise;
        part->attr.exclude_user = event->modes_chosen && !user;
        part->attr.exclude_kernel = event->modes_chosen && !in_kernel;
        part->attr.exclude_hv = event->modes_chosen && !hypervisor;
    }
    return 0;
}

/* Cuts `text` up. */
static int resolve(struct event_list *list, char *text, struct event *event, struct error *error)
{
    char *slash = strchr(text, '/'), *end;
    const char *modifiers = "";
    int result;

    if (slash) {
        end = strchr(slash + 1, '/');
        if (!end || end == slash + 1)
            return error_set(error, EINVAL, "'%s' is incomplete; write it as in cpu/event=0x3c/",
                             text);
        modifiers = end + 1 + (end[1] == ':');
        if (*modifiers && !is_modifiers(modifiers))
            return error_set(error, EINVAL,
                             "'%s' may be followed only by the modifiers u, k, h "
                             "and p; put a comma between events",
                             text);
        *slash = *end = 0;
        result = lookup_terms(list, text, slash + 1, event, error);
    } else {
        end = strrchr(text, ':');
        if (end && is_modifiers(end + 1)) {
            modifiers = end + 1;
            *end = 0;
        }
        result = lookup_name(list, text, event, error);
    }
    return result ? result : apply_modifiers(event, modifiers, error);
}

static bool is_on_some_cores(const struct event_list *list, const struct event *event)
{
    const struct pmu *pmu = event->parts.count ? event->parts.items[0].pmu : NULL;

    return pmu && pmu->is_core && event->parts.count < list->pmus.core_count;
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
    const char *colon = strrchr(text, ':');
    bool needs_colon = !strchr(text, '/') && !(colon && is_modifiers(colon + 1));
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

    list->group_count++;
    for (const char *member = start + 1; member <= close;) {
        size_t length = event_length(member);
        int result = add_event(list, member, length, list->group_count, modifiers, error);

        if (result)
            return result;
        member += length + 1;
    }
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
