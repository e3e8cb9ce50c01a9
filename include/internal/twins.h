/*
 * Compilers and linkers keep one copy of functions whose code is identical. A sample in that copy
 * may belong to any of these twins, so its frame names them all: "first [same code: second |
 * third]".
 */
#ifndef PMC_INTERNAL_TWINS_H
#define PMC_INTERNAL_TWINS_H

#include "internal/buffer.h"

#define TWINS_OPEN " [same code: "
#define TWINS_SEPARATOR " | "
#define TWINS_CLOSE "]"

/* One function in a frame's name. `name` is borrowed, and is not terminated after `length`. */
struct twin {
    const char *name;
    size_t length;
    const char *next; /* NULL in the last one */
};

static inline bool has_twins(const char *frame_name)
{
    return strstr(frame_name, TWINS_OPEN);
}

/* A name without twins gives itself. */
static inline struct twin twins_first(const char *frame_name)
{
    const char *open = strstr(frame_name, TWINS_OPEN);

    return open ? (struct twin){frame_name, (size_t)(open - frame_name), open + strlen(TWINS_OPEN)}
                : (struct twin){frame_name, strlen(frame_name), NULL};
}

/* After the last one, `name` is NULL. */
static inline struct twin twins_next(struct twin twin)
{
    if (!twin.next)
        return (struct twin){0};

    const char *separator = strstr(twin.next, TWINS_SEPARATOR);
    if (separator)
        return (struct twin){twin.next, (size_t)(separator - twin.next),
                             separator + strlen(TWINS_SEPARATOR)};
    return (struct twin){twin.next, twin.next[0] ? strlen(twin.next) - strlen(TWINS_CLOSE) : 0,
                         NULL};
}

/* Whether `matches` accepts one of the twins, each as a string of its own. False if it has none. */
static inline bool twins_any(const char *frame_name,
                             bool (*matches)(const char *name, const void *context),
                             const void *context)
{
    char *copy = has_twins(frame_name) ? malloc(strlen(frame_name) + 1) : NULL;
    bool found = false;

    if (!copy)
        return false;
    for (struct twin twin = twins_first(frame_name); twin.name && !found; twin = twins_next(twin)) {
        memcpy(copy, twin.name, twin.length);
        copy[twin.length] = 0;
        found = matches(copy, context);
    }
    free(copy);
    return found;
}

/* Appends the frame's name with `leader`, which came from it, moved to the front. */
static inline void twins_lead_with(struct buffer *result, const char *frame_name,
                                   struct twin leader)
{
    const char *before = TWINS_OPEN;

    buffer_append(result, leader.name, leader.length);
    for (struct twin twin = twins_first(frame_name); twin.name; twin = twins_next(twin)) {
        if (twin.name == leader.name)
            continue;
        buffer_append_text(result, before);
        buffer_append(result, twin.name, twin.length);
        before = TWINS_SEPARATOR;
    }
    buffer_append_text(result, TWINS_CLOSE);
}

#endif
