/*
 * What passes between the tracer process and the recorder: records, through a ring in shared
 * memory, and requests and their answers, through a socket.
 */
#ifndef PMC_SOURCE_TIMER_CHANNEL_H
#define PMC_SOURCE_TIMER_CHANNEL_H

#include "os/threads.h"
#include "ringbuf/record.h"

enum request {
    REQUEST_ENABLE,
    REQUEST_DISABLE,
    REQUEST_TOTALS,
    REQUEST_LEAVE, /* also what a closed socket means */
};

/* Why some CPU time has no samples, or samples that are less to be trusted. */
enum timer_gap {
    GAP_NONE,
    GAP_BLOCKED,  /* the thread blocked the timer's signal */
    GAP_DELAYED,  /* sampled where the thread unblocked it */
    GAP_BURSTS,   /* the thread ran mostly between two ticks */
    GAP_SECCOMP,  /* its filter might kill it for making a timer */
    GAP_FOREIGN,  /* its word size is not ours */
    GAP_NO_TIMER, /* the kernel refused the timer, or our access to its memory */
    GAP_COUNT,
};

/* The answer to every request. Times are CPU time in nanoseconds, while sampling was enabled. */
struct timer_totals {
    uint64_t time;
    uint64_t lost; /* samples that found the ring full */
    struct {
        uint64_t time;
        char thread[COMM_SIZE]; /* the first that had this gap */
    } gaps[GAP_COUNT];
};

/* A way in which tracing changes a program. The user hears of it at once. */
enum side_effect {
    EFFECT_NONE,
    EFFECT_NO_PRIVILEGES,
    EFFECT_LEAK_CHECKER,
    EFFECT_DEBUGGER,
    EFFECT_INTERRUPTED,
    EFFECT_COUNT,
};

struct channel_entry {
    uint32_t size;           /* with what follows it; 0 says to go on at the ring's start */
    uint32_t repeats;        /* how many ticks a sample stands for */
    enum side_effect effect; /* if any, the record is a RECORD_NAME with the program's name */
    struct record record;    /* it points into the ring, which both sides map at one address */
};

struct channel;

/* Call it before the fork. NULL, with errno, on failure. */
struct channel *channel_new(size_t ring_bytes);
void channel_free(struct channel *channel);

/* Readable when the consumer should look before its next round. */
int channel_ready_fd(const struct channel *channel);

/* For the tracer. Copies the entry and what its record points to. False when there is no room. */
bool channel_push(struct channel *channel, const struct channel_entry *entry);
void channel_wake(struct channel *channel);

/* For the recorder: the oldest entry, valid until channel_pop, or NULL. */
const struct channel_entry *channel_peek(struct channel *channel);
void channel_pop(struct channel *channel);

#endif
