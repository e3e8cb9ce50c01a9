/* Writes samples with stack copies to a simulated ring, as the kernel would. */
#ifndef PMC_TESTS_SIMULATED_CPU_H
#define PMC_TESTS_SIMULATED_CPU_H

#include "tests/unit/ringbuf/fake_ring.h"

#define SIMULATED_STACK_BYTES 32768

static inline struct record_decoder *simulated_decoder(uint64_t register_mask)
{
    struct record_decoder *decoder = record_decoder_new();
    struct perf_event_attr attr = {
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = register_mask,
    };

    if (!decoder || record_decoder_add_event(decoder, &attr))
        abort();
    return decoder;
}

/* The record takes the full room for a stack, but only the valid bytes are written. */
static inline bool simulated_write(struct fake_ring *ring, const struct record_sample *sample,
                                   int32_t pid, int32_t tid, uint64_t time, struct buffer *head)
{
    uint64_t valid =
        sample->stack_size < SIMULATED_STACK_BYTES ? sample->stack_size : SIMULATED_STACK_BYTES;
    size_t room = valid ? SIMULATED_STACK_BYTES : 0;

    fake_record_begin(head, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    FAKE_WORDS(head, sample->ip, FAKE_PAIR(pid, tid), time, sample->period,
               sample->registers_are_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64);
    buffer_append(head, sample->registers, (size_t)__builtin_popcountll(sample->register_mask) * 8);
    FAKE_WORDS(head, room);

    size_t size = head->size + (room ? room + sizeof(valid) : 0);
    if (fake_ring_unread(ring) + size >= ring->ring.data_size)
        return false;
    fake_record_end_at(head, size);
    fake_ring_put(ring, 0, head->bytes, head->size);
    if (room) {
        fake_ring_put(ring, head->size, sample->stack, (size_t)valid);
        fake_ring_put(ring, head->size + room, &valid, sizeof(valid));
    }
    fake_ring_publish(ring, size);
    return true;
}

#endif
