/* The hardware, cache and software events that the kernel names alike on every machine. */
#ifndef PMC_EVENT_GENERIC_H
#define PMC_EVENT_GENERIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct generic_event {
    char name[32];
    const char *alias; /* or NULL */
    uint32_t type;
    uint32_t config;
    const char *unit;
    char description[80];
    bool kernel_only;
};

/* False past the last one. */
bool generic_event_at(size_t index, struct generic_event *event);

/* By name or alias, in any letter case. */
bool generic_event_find(const char *name, struct generic_event *event);

#endif
