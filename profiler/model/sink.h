/* Where samples go. The file writer and the in-memory profile are both sinks. */
#ifndef PMC_MODEL_SINK_H
#define PMC_MODEL_SINK_H

#include <stdbool.h>
#include <stdint.h>

#include "internal/error.h"

/*
 * Its ids refer to the catalog that the producer and the sink share. An off-cpu sample covers
 * [time, time + period), and arrives only when that is over.
 */
struct sample {
    uint64_t time;   /* nanoseconds since the recording began; not always ascending */
    uint64_t period; /* its weight, in the event's unit */
    uint32_t event;
    uint32_t stack; /* the innermost node; never NO_ID */
    uint32_t thread;
    int32_t cpu;     /* -1 when unknown */
    uint8_t end;     /* enum stack_end */
    uint8_t methods; /* enum stack_method bits */
    bool preempted;  /* off-cpu only: it could have run, rather than being blocked */
};

/* An implementation embeds this as its first member. */
struct sink {
    int (*add_sample)(struct sink *self, const struct sample *sample, struct error *error);
    /* Called about once a second while recording, and before a new stack epoch. May be NULL. */
    int (*flush)(struct sink *self, struct error *error);
    /* A hint that these samples come next, so that their memory can be fetched. May be NULL. */
    void (*expect)(struct sink *self, const struct sample *samples, size_t count);
};

#endif
