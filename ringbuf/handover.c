#include "ringbuf/handover.h"

/* How full the queue is, in sixteenths, when each step is taken. */
enum load {
    LOAD_SHORT_STACKS = 8,
    LOAD_TINY_STACKS = 12,
    LOAD_NO_SAMPLES = 14,
    LOAD_NO_SWITCHES = 15, /* later than samples, so that a wait that was kept also ends */
    LOAD_FULL = 16,
};

#define SHORT_STACK_BYTES 8192
#define TINY_STACK_BYTES 1024

int handover_init(struct handover *handover, size_t queue_bytes, uint32_t event_count)
{
    size_t blocks = queue_bytes / QUEUE_BLOCK_BYTES;

    *handover = (struct handover){
        .queue = queue_new(),
        .max_blocks = blocks > LOAD_FULL ? blocks : LOAD_FULL,
        .dropped = calloc((size_t)event_count + 1, sizeof(uint64_t)),
        .event_count = event_count,
    };
    return handover->queue && handover->dropped ? 0 : -ENOMEM;
}

void handover_destroy(struct handover *handover)
{
    queue_free(handover->queue);
    free(handover->dropped);
    *handover = (struct handover){0};
}

static size_t blocks_at(const struct handover *handover, enum load load)
{
    return handover->max_blocks * load / LOAD_FULL;
}

bool handover_is_relaxed(struct handover *handover)
{
    return queue_blocks_in_use(handover->queue) < blocks_at(handover, LOAD_SHORT_STACKS);
}

static size_t stack_allowance(struct handover *handover)
{
    size_t blocks = queue_blocks_in_use(handover->queue);

    if (blocks <= blocks_at(handover, LOAD_SHORT_STACKS))
        return SIZE_MAX;
    return blocks <= blocks_at(handover, LOAD_TINY_STACKS) ? SHORT_STACK_BYTES : TINY_STACK_BYTES;
}

/* Copies `bytes`, unless they are absent, to `*room`, and steps over them there. */
static const uint8_t *place(uint8_t **room, const void *bytes, size_t size)
{
    uint8_t *copy = *room;

    if (!bytes)
        return NULL;
    memcpy(copy, bytes, size);
    *room += size;
    return copy;
}

static bool push_sample(struct handover *handover, const struct record *record)
{
    const struct record_sample *sample = &record->sample;
    size_t allowance = stack_allowance(handover);
    size_t stack_size = sample->stack_size < allowance ? sample->stack_size : allowance;
    size_t chain_size = sample->chain_length * sizeof(uint64_t);
    size_t registers_size = (size_t)__builtin_popcountll(sample->register_mask) * sizeof(uint64_t);
    struct record *copy =
        queue_reserve(handover->queue, sizeof(*copy) + chain_size + registers_size + stack_size,
                      blocks_at(handover, LOAD_NO_SAMPLES));

    if (!copy)
        return false;

    uint8_t *room = (uint8_t *)(copy + 1);
    *copy = *record;
    copy->sample.chain = place(&room, sample->chain, chain_size);
    copy->sample.registers = place(&room, sample->registers, registers_size);
    copy->sample.stack = place(&room, sample->stack, stack_size);
    copy->sample.stack_size = stack_size;
    copy->sample.stack_shortened = stack_size < sample->stack_size;
    copy->sample.counts = (struct record_counts){0};
    copy->sample.branches = NULL;
    copy->sample.branch_count = 0;
    queue_push(handover->queue);
    return true;
}

static bool push_side_band(struct handover *handover, const struct record *record, enum load limit)
{
    const char *text = record->kind == RECORD_MAP    ? record->map.path
                       : record->kind == RECORD_NAME ? record->name.text
                                                     : "";
    size_t text_size = strlen(text) + 1;
    struct record *copy =
        queue_reserve(handover->queue, sizeof(*copy) + text_size, blocks_at(handover, limit));

    if (!copy)
        return false;
    *copy = *record;
    text = memcpy(copy + 1, text, text_size);
    if (record->kind == RECORD_MAP)
        copy->map.path = text;
    else if (record->kind == RECORD_NAME)
        copy->name.text = text;
    queue_push(handover->queue);
    return true;
}

void handover_count_dropped(struct handover *handover, uint32_t event, uint64_t count)
{
    handover->dropped[event < handover->event_count ? event : handover->event_count] += count;
    handover->has_dropped |= count != 0;
}

static struct record loss_of(const struct handover *handover, uint32_t event, uint64_t count)
{
    return (struct record){
        .kind = RECORD_LOST,
        .event = event < handover->event_count ? event : NO_ID,
        .time = handover->time,
        .pid = -1,
        .tid = -1,
        .cpu = -1,
        .lost = {.count = count, .by_queue = true},
    };
}

bool handover_announce_gap(struct handover *handover, uint64_t end)
{
    struct record record = loss_of(handover, NO_ID, 0);

    record.lost.gap_end = end;
    return push_side_band(handover, &record, LOAD_FULL);
}

void handover_announce_drops(struct handover *handover)
{
    if (!handover->has_dropped)
        return;
    for (uint32_t event = 0; event <= handover->event_count; event++) {
        struct record record = loss_of(handover, event, handover->dropped[event]);

        if (record.lost.count && !push_side_band(handover, &record, LOAD_NO_SAMPLES))
            return;
        handover->dropped[event] = 0;
    }
    handover->has_dropped = false;
}

void handover_pass(struct handover *handover, const struct record *record)
{
    bool queued;

    if (record->kind == RECORD_SAMPLE)
        queued = push_sample(handover, record);
    else if (record->kind == RECORD_SWITCH)
        queued = push_side_band(handover, record, LOAD_NO_SWITCHES);
    else
        queued = push_side_band(handover, record, LOAD_FULL);
    handover->time = record->time;
    if (!queued)
        handover_count_dropped(handover, record->event,
                               record->kind == RECORD_LOST ? record->lost.count : 1);
}
