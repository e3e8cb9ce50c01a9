#include "ringbuf/merge.h"

#include "internal/prefetch.h"

#define PREFETCHED_BYTES 512

/* A mapping with the longest path. */
#define LARGEST_TRACKING_RECORD (4096 + 128)

int merge_init(struct merge *merge, size_t lane_count, const struct record_decoder *decoder)
{
    *merge = (struct merge){
        .decoder = decoder,
        .lanes = calloc(lane_count + 1, sizeof(struct merge_lane)),
        .heap = calloc(lane_count + 1, sizeof(struct merge_lane *)),
    };
    if (!merge->lanes || !merge->heap)
        return -ENOMEM;
    merge->lane_count = lane_count;
    return 0;
}

int merge_attach(struct merge_lane *lane, void *base, size_t data_size)
{
    int result = ring_init(&lane->ring, base, data_size);

    lane->first_tail = (uint32_t)lane->ring.tail;
    return result;
}

void merge_destroy(struct merge *merge)
{
    for (size_t i = 0; i < merge->lane_count; i++)
        ring_destroy(&merge->lanes[i].ring);
    free(merge->lanes);
    free(merge->heap);
    *merge = (struct merge){0};
}

static void end_lane(struct merge *merge, const struct merge_lane *lane)
{
    merge->at_gap |= lane->was_full && !lane->carries_samples;
}

static void step_over_record(struct merge *merge, struct merge_lane *lane)
{
    ring_advance(&lane->ring, lane->record_size);
    if (!lane->due)
        return;
    lane->due -= lane->record_size < lane->due ? lane->record_size : lane->due;
    if (lane->due)
        return;
    merge->lanes_due--;
    end_lane(merge, lane);
}

/*
 * A sample gives the valid length of its stack in its last word, far from anything read lately.
 * That word has just been read, so the next record's header beside it is at hand.
 */
static void prefetch_next_record(const struct merge_lane *lane)
{
    struct ring rest = lane->ring;

    rest.tail += lane->record_size;
    rest.unread -= lane->record_size;

    uint32_t size = ring_record_size(&rest), start = ring_offset(&rest);
    if (size < PREFETCHED_BYTES || size > rest.size - start)
        return;
    prefetch_bytes(rest.data + start + size - sizeof(uint64_t), sizeof(uint64_t));
    prefetch_bytes(rest.data + start, PREFETCHED_BYTES);
}

/* Decodes the lane's next record of a kind that we use, if it has one. */
static bool load_record(struct merge *merge, struct merge_lane *lane)
{
    while (lane->ring.unread) {
        const void *bytes = ring_peek(&lane->ring, &lane->record_size);

        if (!bytes || record_decode(merge->decoder, bytes, lane->record_size, &lane->record)) {
            merge->undecodable++;
        } else if (lane->record.kind != RECORD_OTHER &&
                   lane->record.kind != RECORD_DEFERRED_CHAIN) {
            lane->carries_samples |= lane->record.kind == RECORD_SAMPLE;
            prefetch_next_record(lane);
            return true;
        }
        step_over_record(merge, lane);
    }
    return false;
}

static void sift_down(struct merge *merge, size_t at)
{
    struct merge_lane **heap = merge->heap;
    struct merge_lane *lane = heap[at];

    for (size_t child; (child = 2 * at + 1) < merge->heap_count; at = child) {
        if (child + 1 < merge->heap_count &&
            heap[child + 1]->record.time < heap[child]->record.time)
            child++;
        if (lane->record.time <= heap[child]->record.time)
            break;
        heap[at] = heap[child];
    }
    heap[at] = lane;
}

static void begin_lane(struct merge *merge, struct merge_lane *lane)
{
    struct ring *ring = &lane->ring;
    uint32_t margin =
        ring->size / 4 < LARGEST_TRACKING_RECORD ? ring->size / 4 : LARGEST_TRACKING_RECORD;

    ring_refresh(ring);
    /* What the last pass read may still have been in the kernel's way. */
    lane->was_full = (uint32_t)ring->tail - lane->first_tail + ring->unread > ring->size - margin;
    lane->first_tail = (uint32_t)ring->tail;
    lane->due = lane->backlog = ring->unread;
    if (lane->due)
        merge->lanes_due++;
    else
        end_lane(merge, lane);
}

/*
 * The heads cannot all be read at one instant, so a sample may be in sight while the mapping it
 * needs, in a ring that was read earlier, is not. Hence two looks. What the first one saw is due;
 * whatever led to those records was complete by then, and so is in sight of the second.
 * A pass ends with its last due record, and needs neither a clock nor a delay.
 */
void merge_begin_pass(struct merge *merge)
{
    merge->lanes_due = merge->heap_count = 0;
    for (size_t i = 0; i < merge->lane_count; i++)
        begin_lane(merge, &merge->lanes[i]);
    for (size_t i = 0; i < merge->lane_count; i++) {
        struct merge_lane *lane = &merge->lanes[i];

        ring_refresh(&lane->ring);
        if (load_record(merge, lane))
            merge->heap[merge->heap_count++] = lane;
    }
    for (size_t i = merge->heap_count / 2; i-- > 0;)
        sift_down(merge, i);
}

const struct record *merge_peek(const struct merge *merge)
{
    return merge->lanes_due && merge->heap_count ? &merge->heap[0]->record : NULL;
}

void merge_advance(struct merge *merge)
{
    struct merge_lane *lane = merge->heap[0];

    step_over_record(merge, lane);
    if (!load_record(merge, lane))
        merge->heap[0] = merge->heap[--merge->heap_count];
    sift_down(merge, 0);
}
