/* Turns the kernel's record bytes into a struct record. */
#ifndef PMC_RINGBUF_DECODE_H
#define PMC_RINGBUF_DECODE_H

#include <linux/perf_event.h>

#include "ringbuf/record.h"

/* Knows each event's layout, and which event an id belongs to. Read-only once it is filled. */
struct record_decoder;

struct record_decoder *record_decoder_new(void);
void record_decoder_free(struct record_decoder *decoder);

/* Events are numbered from 0 in the order they are added. Both return 0 or -ENOMEM. */
int record_decoder_add_event(struct record_decoder *decoder, const struct perf_event_attr *attr);
int record_decoder_add_id(struct record_decoder *decoder, uint32_t event, uint64_t id);

/* Takes every unknown id for this event's. */
void record_decoder_assume_event(struct record_decoder *decoder, uint32_t event);

/* The event's raw data is a wake-up's, with the woken thread's id at this offset, if positive. */
void record_decoder_expect_wakeups(struct record_decoder *decoder, uint32_t event, int offset);

uint32_t record_decoder_event_count(const struct record_decoder *decoder);

/* The event that owns `id`, or NO_ID. */
uint32_t record_decoder_event_of(const struct record_decoder *decoder, uint64_t id);

/*
 * `bytes` starts at the header, and `record` points into it. Returns 0, -EBADMSG, or -ENOENT for
 * a sample of no known event.
 */
int record_decode(const struct record_decoder *decoder, const void *bytes, size_t size,
                  struct record *record);

#endif
