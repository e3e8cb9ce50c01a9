#include "ringbuf/load_shedding.h"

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

int load_shedder_init(struct load_shedder *shedder, size_t queue_bytes, uint32_t event_count)
{
    size_t blocks = queue_bytes / QUEUE_BLOCK_BYTES;

    *shedder = (struct load_shedder){
        .queue = queue_new(),
        .max_blocks = blocks > LOAD_FULL ? blocks : LOAD_FULL,
        .dropped = calloc((size_t)event_count + 1, sizeof(uint64_t)),
        .event_count = event_count,
    };
    return shedder->queue && shedder->dropped ? 0 : -ENOMEM;
}

void load_shedder_destroy(struct load_shedder *shedder)
{
    queue_free(shedder->queue);
    free(shedder->dropped);
    *shedder = (struct load_shedder){0};
}

static size_t blocks_at(const struct load_shedder *shedder, enum load load)
{
    return shedder->max_blocks * load / LOAD_FULL;
}

bool load_shedder_is_relaxed(struct load_shedder *shedder)
{
    return queue_blocks_in_use(shedder->queue) < blocks_at(shedder, LOAD_SHORT_STACKS);
}

static size_t stack_allowance(struct load_shedder *shedder)
{
    size_t blocks = queue_blocks_in_use(shedder->queue);

    if (blocks <= blocks_at(shedder, LOAD_SHORT_STACKS))
        return SIZE_MAX;
    return blocks <= blocks_at(shedder, LOAD_TINY_STACKS) ? SHORT_STACK_BYTES : TINY_STACK_BYTES;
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

static bool push_sample(struct load_shedder *shedder, const struct record *record)
{
    const struct record_sample *sample = &record->sample;
    size_t allowance = stack_allowance(shedder);
    size_t stack_size = sample->stack_size < allowance ? sample->stack_size : allowance;
    size_t kernel_size = sample->kernel_chain.length * sizeof(uint64_t);
    size_t user_size = sample->user_chain.length * sizeof(uint64_t);
    size_t counts_size = (size_t)sample->counts.length * sample->counts.entry_size;
    size_t registers_size = (size_t)__builtin_popcountll(sample->register_mask) * sizeof(uint64_t);
    struct record *copy = queue_reserve(shedder->queue,
                                        sizeof(*copy) + kernel_size + user_size + registers_size +
                                            stack_size + counts_size,
                                        blocks_at(shedder, LOAD_NO_SAMPLES));

    if (!copy)
        return false;

    uint8_t *room = (uint8_t *)(copy + 1);
    *copy = *record;
    copy->sample.kernel_chain.entries = place(&room, sample->kernel_chain.entries, kernel_size);
    copy->sample.user_chain.entries = place(&room, sample->user_chain.entries, user_size);
    copy->sample.registers = place(&room, sample->registers, registers_size);
    copy->sample.stack = place(&room, sample->stack, stack_size);
    copy->sample.stack_size = stack_size;
    copy->sample.stack_shortened = stack_size < sample->stack_size;
    copy->sample.counts.entries = place(&room, sample->counts.entries, counts_size);
    copy->sample.branches = NULL;
    copy->sample.branch_count = 0;
    queue_push(shedder->queue);
    return true;
}

static bool push_side_band(struct load_shedder *shedder, const struct record *record,
                           enum load limit)
{
    const char *text = record->kind == RECORD_MAP    ? record->map.path
                       : record->kind == RECORD_NAME ? record->name.text
                                                     : "";
    size_t text_size = strlen(text) + 1;
    struct record *copy =
        queue_reserve(shedder->queue, sizeof(*copy) + text_size, blocks_at(shedder, limit));

    if (!copy)
        return false;
    *copy = *record;
    text = memcpy(copy + 1, text, text_size);
    if (record->kind == RECORD_MAP)
        copy->map.path = text;
    else if (record->kind == RECORD_NAME)
        copy->name.text = text;
    queue_push(shedder->queue);
    return true;
}

void load_shedder_count_dropped(struct load_shedder *shedder, uint32_t event, uint64_t count)
{
    shedder->dropped[event < shedder->event_count ? event : shedder->event_count] += count;
    shedder->has_dropped |= count != 0;
}

static struct record loss_of(const struct load_shedder *shedder, uint32_t event, uint64_t count)
{
    return (struct record){
        .kind = RECORD_LOST,
        .event = event < shedder->event_count ? event : NO_ID,
        .time = shedder->time,
        .pid = -1,
        .tid = -1,
        .cpu = -1,
        .lost = {.count = count, .by_queue = true},
    };
}

bool load_shedder_announce_gap(struct load_shedder *shedder, uint64_t end)
{
    struct record record = loss_of(shedder, NO_ID, 0);

    record.lost.gap_end = end;
    return push_side_band(shedder, &record, LOAD_FULL);
}

void load_shedder_announce_drops(struct load_shedder *shedder)
{
    if (!shedder->has_dropped)
        return;
    for (uint32_t event = 0; event <= shedder->event_count; event++) {
        struct record record = loss_of(shedder, event, shedder->dropped[event]);

        if (record.lost.count && !push_side_band(shedder, &record, LOAD_NO_SAMPLES))
            return;
        shedder->dropped[event] = 0;
    }
    shedder->has_dropped = false;
}

void load_shedder_pass(struct load_shedder *shedder, const struct record *record)
{
    bool queued;

    if (record->kind == RECORD_SAMPLE)
        queued = push_sample(shedder, record);
    else if (record->kind == RECORD_SWITCH)
        queued = push_side_band(shedder, record, LOAD_NO_SWITCHES);
    else
        queued = push_side_band(shedder, record, LOAD_FULL);
    shedder->time = record->time;
    if (!queued)
        load_shedder_count_dropped(shedder, record->event,
                                   record->kind == RECORD_LOST ? record->lost.count : 1);
}
