/*
 * usage: bench_ring_reader
 * Prints how many records a second of CPU takes from simulated rings, through the merge and the
 * decoder, into the queue and out again. Filling the rings is not timed.
 */
#include "internal/clock.h"
#include "ringbuf/load_shedding.h"
#include "ringbuf/merge.h"
#include "tests/tools/simulated_cpu.h"

#define RING_BYTES ((size_t)1 << 20)
#define MEASURED_NS (300 * NS_PER_MS)

static uint64_t read_pass(struct merge *merge, struct load_shedder *shedder)
{
    uint64_t count = 0;

    merge_begin_pass(merge);
    for (const struct record *record; (record = merge_peek(merge)); merge_advance(merge)) {
        load_shedder_pass(shedder, record);
        for (; queue_peek(shedder->queue); queue_pop(shedder->queue))
            count++;
    }
    return count;
}

static double measure(size_t ring_count, size_t stack_size)
{
    static const uint8_t bytes[SIMULATED_STACK_BYTES];
    struct record_sample sample = {
        .register_mask = 0xff0fff, .registers = bytes, .stack = bytes, .stack_size = stack_size};
    struct record_decoder *decoder = simulated_decoder(sample.register_mask);
    struct fake_ring *rings = calloc(ring_count, sizeof(*rings));
    struct buffer scratch = {0};
    struct load_shedder shedder;
    struct merge merge;
    uint64_t time = 0, count = 0, used = 0;

    if (!rings || merge_init(&merge, ring_count, decoder) || load_shedder_init(&shedder, 0, 1))
        abort();
    for (size_t i = 0; i < ring_count; i++) {
        rings[i] = fake_ring_new(RING_BYTES, 0);
        if (merge_attach(&merge.lanes[i], rings[i].ring.base, RING_BYTES))
            abort();
    }
    while (used < MEASURED_NS) {
        while (simulated_write(&rings[time % ring_count], &sample, 1, 1, time + 1, &scratch))
            time++;

        uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        count += read_pass(&merge, &shedder);
        used += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    if (count != time)
        abort();

    for (size_t i = 0; i < ring_count; i++)
        fake_ring_free(&rings[i]);
    free(rings);
    buffer_free(&scratch);
    load_shedder_destroy(&shedder);
    merge_destroy(&merge);
    record_decoder_free(decoder);
    return (double)count * NS_PER_SECOND / (double)used;
}

int main(void)
{
    static const size_t ring_counts[] = {2, 64}, stack_sizes[] = {0, 8192};

    printf("rings  stack bytes  records a second\n");
    for (size_t i = 0; i < ARRAY_COUNT(ring_counts); i++)
        for (size_t j = 0; j < ARRAY_COUNT(stack_sizes); j++)
            printf("%5zu  %11zu  %16.0f\n", ring_counts[i], stack_sizes[j],
                   measure(ring_counts[i], stack_sizes[j]));
    return 0;
}
