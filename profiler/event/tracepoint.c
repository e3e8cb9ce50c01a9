#include "profiler/event/tracepoint.h"

#include <strings.h>

/* On success the caller frees `subsystems`. */
static int find_tracefs(const char **root, struct names *subsystems, struct error *error)
{
    static const char *const roots[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};

    for (size_t i = 0; i < ARRAY_COUNT(roots); i++) {
        int result = procfs_list(subsystems, "%s/events", roots[i]);

        *root = roots[i];
        if (!result)
            return 0;
        names_free(subsystems);
        if (result == -EACCES && i == 0)
            return error_set(error, EACCES,
                             "only root may read the tracepoints in %s; run with sudo", *root);
    }
    return error_set(error, ENOENT,
                     "tracepoints need tracefs, which is not mounted; run "
                     "'sudo mount -t tracefs nodev %s'",
                     roots[0]);
}

/* Returns the tracepoint's number, or a negative errno. */
static int64_t read_id(const char *root, const char *subsystem, const char *name)
{
    struct names events;
    int result = procfs_list(&events, "%s/events/%s", root, subsystem);
    const char *found = names_find(&events, name);
    char id[32];

    if (!result)
        result = found ? procfs_text(id, sizeof(id), "%s/events/%s/%s/id", root, subsystem, found)
                       : -ENOENT;
    names_free(&events);
    return result ? result : strtoll(id, NULL, 10);
}

int tracepoint_lookup(struct event_list *list, const char *name, struct event *event,
                      struct error *error)
{
    const char *colon = strchr(name, ':'), *root;
    struct names subsystems;
    char typed[128];

    if (!colon || colon == name || !colon[1] || strchr(colon + 1, ':'))
        return 0;
    event->problem = find_tracefs(&root, &subsystems, &event->reason);
    if (event->problem)
        return 1;

    snprintf(typed, sizeof(typed), "%.*s", (int)(colon - name), name);
    const char *subsystem = names_find(&subsystems, typed);
    int64_t id = subsystem ? read_id(root, subsystem, colon + 1) : -ENOENT;
    names_free(&subsystems);

    if (id == -EACCES)
        event_refuse(event, EACCES, "only root may read the tracepoints in %s; run with sudo",
                     root);
    if (id < 0)
        return id == -EACCES;

    event->is_rare = true;
    /* System-call tracepoints report the user's registers, and so pass for user mode. */
    event->kernel_only = strcasecmp(typed, "syscalls") != 0;
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = (uint64_t)id};
    return event_add_part(list, event, NULL, &attr) ? error_no_memory(error) : 1;
}

int tracepoint_field_offset(const char *tracepoint, const char *field)
{
    char format[4096], key[64];
    struct names subsystems;
    struct error ignored;
    const char *root;
    int result = find_tracefs(&root, &subsystems, &ignored);

    if (result)
        return result;
    names_free(&subsystems);
    procfs_text(format, sizeof(format), "%s/events/%s/format", root, tracepoint);
    snprintf(key, sizeof(key), " %s;\toffset:", field);

    const char *found = strstr(format, key);
    return found ? (int)strtol(found + strlen(key), NULL, 10) : -ENOENT;
}

static int add_subsystem(const char *root, const char *subsystem, struct names *names)
{
    struct names events;
    int result = 0;

    procfs_list(&events, "%s/events/%s", root, subsystem);
    vec_for_each(event, &events.list) {
        char name[256];

        snprintf(name, sizeof(name), "%s:%s", subsystem, *event);
        if (!result && procfs_number(-1, "%s/events/%s/%s/id", root, subsystem, *event) >= 0)
            result = names_add(names, name);
    }
    names_free(&events);
    return result;
}

int tracepoint_names(struct names *names, struct error *error)
{
    struct names subsystems;
    const char *root;
    int result = find_tracefs(&root, &subsystems, error);

    if (result)
        return result;
    for (size_t i = 0; !result && i < subsystems.list.count; i++)
        result = add_subsystem(root, subsystems.list.items[i], names);
    names_free(&subsystems);
    return result ? error_no_memory(error) : 0;
}
