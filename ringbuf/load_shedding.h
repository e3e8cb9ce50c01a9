/* Copies records into the queue, and decides what to give up when the consumer falls behind. */
#ifndef PMC_RINGBUF_LOAD_SHEDDING_H
#define PMC_RINGBUF_LOAD_SHEDDING_H

#include "ringbuf/queue.h"
#include "ringbuf/record.h"

/* The producer's. Each entry of the queue is a struct record, and then what it points to. */
struct load_shedder {
    struct queue *queue;
    size_t max_blocks;
    uint64_t *dropped; /* not yet announced: for each event, and last for records of none */
    uint32_t event_count;
    bool has_dropped;
    uint64_t time; /* of the latest record */
};

/* Returns 0 or -ENOMEM. */
int load_shedder_init(struct load_shedder *shedder, size_t queue_bytes, uint32_t event_count);
void load_shedder_destroy(struct load_shedder *shedder);

/* Whether the next record would be passed on whole. */
bool load_shedder_is_relaxed(struct load_shedder *shedder);

/* Queues the record, perhaps with a shorter stack, or else counts it as dropped. */
void load_shedder_pass(struct load_shedder *shedder, const struct record *record);

void load_shedder_count_dropped(struct load_shedder *shedder, uint32_t event, uint64_t count);

/* Queues a RECORD_LOST with this gap_end. False when there is no room. */
bool load_shedder_announce_gap(struct load_shedder *shedder, uint64_t end);

/* Queues a RECORD_LOST for each event with drops, as far as there is room for samples again. */
void load_shedder_announce_drops(struct load_shedder *shedder);

#endif
