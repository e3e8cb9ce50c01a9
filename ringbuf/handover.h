/* Copies records into the queue, and decides what to give up when the consumer falls behind. */
#ifndef PMC_RINGBUF_HANDOVER_H
#define PMC_RINGBUF_HANDOVER_H

#include "ringbuf/queue.h"
#include "ringbuf/record.h"

/* The producer's. Each entry of the queue is a struct record, and then what it points to. */
struct handover {
    struct queue *queue;
    size_t max_blocks;
    uint64_t *dropped; /* not yet announced: for each event, and last for records of none */
    uint32_t event_count;
    bool has_dropped;
    uint64_t time; /* of the latest record */
};

/* Returns 0 or -ENOMEM. */
int handover_init(struct handover *handover, size_t queue_bytes, uint32_t event_count);
void handover_destroy(struct handover *handover);

/* Whether the next record would be passed on whole. */
bool handover_is_relaxed(struct handover *handover);

/* Queues the record, perhaps with a shorter stack, or else counts it as dropped. */
void handover_pass(struct handover *handover, const struct record *record);

void handover_count_dropped(struct handover *handover, uint32_t event, uint64_t count);

/* Queues a RECORD_LOST with this gap_end. False when there is no room. */
bool handover_announce_gap(struct handover *handover, uint64_t end);

/* Queues a RECORD_LOST for each event with drops, as far as there is room for samples again. */
void handover_announce_drops(struct handover *handover);

#endif
