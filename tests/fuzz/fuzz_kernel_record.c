/* The input is two events' layouts, and then the bytes of a ring. */
#include "internal/cursor.h"
#include "ringbuf/load_shedding.h"
#include "ringbuf/merge.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/ringbuf/fake_ring.h"

#define RING_BYTES 65536
#define EVENT_COUNT 2

static struct record_decoder *read_layouts(struct cursor *input)
{
    struct record_decoder *decoder = record_decoder_new();

    for (uint32_t event = 0; event < EVENT_COUNT; event++) {
        struct perf_event_attr attr = {0};

        attr.sample_type = cursor_u32(input);
        attr.branch_sample_type = cursor_u32(input);
        attr.sample_regs_user = cursor_u32(input);
        attr.read_format = cursor_u16(input);
        attr.sample_id_all = cursor_u16(input) & 1;
        record_decoder_add_event(decoder, &attr);
        record_decoder_add_id(decoder, event, event + 1);
    }
    return decoder;
}

/* The queue copies all that a record points to, so a sanitizer sees any pointer that strays. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct record_decoder *decoder = read_layouts(&input);
    struct fake_ring fake = fake_ring_new(RING_BYTES, RING_BYTES - 64);
    struct load_shedder shedder;
    struct record record;
    struct merge merge;

    if (load_shedder_init(&shedder, 0, EVENT_COUNT) || merge_init(&merge, 1, decoder) ||
        merge_attach(&merge.lanes[0], fake.ring.base, RING_BYTES))
        abort();
    if (record_decode(decoder, input.at, input.left, &record) == 0)
        load_shedder_pass(&shedder, &record);

    struct buffer records = {.bytes = (uint8_t *)input.at, .size = input.left};
    if (records.size)
        fake_ring_write(&fake, &records);
    merge_begin_pass(&merge);
    for (const struct record *next; (next = merge_peek(&merge)); merge_advance(&merge))
        load_shedder_pass(&shedder, next);
    if (fake_ring_unread(&fake))
        abort();

    merge_destroy(&merge);
    load_shedder_destroy(&shedder);
    fake_ring_free(&fake);
    record_decoder_free(decoder);
    return 0;
}
