/* Python stacks that a reader has sent, kept until their samples come by another way. */
#ifndef PMC_RESOLVE_PYTHON_READINGS_H
#define PMC_RESOLVE_PYTHON_READINGS_H

#include "profiler/resolve/python/codes.h"
#include "profiler/resolve/python/messages.h"

#define PYTHON_EVENT_SLOTS 16

struct python_reading {
    uint64_t time;
    int32_t tid;
    enum python_walk_status status;
    /* As in the message, but a frame has the id of its code for a value, and its line. */
    struct python_entry *entries;
    size_t count;
};

/* One reader's. Zero it, and set the first three fields. */
struct python_readings {
    uint64_t clock_offset, tolerance;
    struct python_codes *codes; /* borrowed */
    struct python_keys keys;
    VEC(struct python_reading) waiting; /* in order of time, from `first` on */
    size_t first;
    int8_t order_votes[PYTHON_EVENT_SLOTS]; /* above 0: this event's stacks follow their samples */
};

/* A python_receiver, whose context is the readings. */
int python_readings_receive(void *context, struct cursor message);

/* The stack of a sample, valid until the next call, or NULL. Ask in order of time. */
const struct python_reading *python_readings_find(struct python_readings *readings, uint32_t event,
                                                  int32_t tid, uint64_t time);

void python_readings_free(struct python_readings *readings);

#endif
