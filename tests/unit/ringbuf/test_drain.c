/* The drain thread between a simulated kernel and a consumer. */
#include <pthread.h>

#include "internal/clock.h"
#include "tests/unit/ringbuf/fake_ring.h"
#include "tests/unit/unit.h"

#define RING_COUNT 4
#define EVENT_COUNT 2
#define SMALLEST_QUEUE 0

struct bench {
    struct fake_ring rings[RING_COUNT];
    struct record_decoder *decoder;
    struct drain *drain;
    struct buffer record;
    uint64_t time;
    uint64_t produced[EVENT_COUNT];
};

struct tally {
    uint64_t kept[EVENT_COUNT], lost[EVENT_COUNT], dropped[EVENT_COUNT];
    uint64_t shortened, names, undecodable;
    uint64_t time, first_shortened_time;
    uint64_t gaps, names_before_gap, samples_before_gap;
};

static void bench_init(struct bench *bench, size_t ring_size, uint64_t position)
{
    struct perf_event_attr attr = {
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_STACK_USER,
        .sample_id_all = 1,
    };

    *bench = (struct bench){.decoder = record_decoder_new()};
    for (uint32_t event = 0; event < EVENT_COUNT; event++) {
        assert_int_equal(record_decoder_add_event(bench->decoder, &attr), 0);
        assert_int_equal(record_decoder_add_id(bench->decoder, event, 100 + event), 0);
    }
    for (size_t i = 0; i < RING_COUNT; i++)
        bench->rings[i] = fake_ring_new(ring_size, position);
}

static void bench_start(struct bench *bench, size_t queue_bytes)
{
    struct drain_ring rings[RING_COUNT];
    struct error error;

    for (size_t i = 0; i < RING_COUNT; i++)
        rings[i] = bench->rings[i].ring;
    assert_int_equal(
        drain_start(rings, RING_COUNT, bench->decoder, queue_bytes, &bench->drain, &error), 0);
}

static void bench_free(struct bench *bench)
{
    drain_free(bench->drain);
    for (size_t i = 0; i < RING_COUNT; i++)
        fake_ring_free(&bench->rings[i]);
    record_decoder_free(bench->decoder);
    buffer_free(&bench->record);
}

/* Each word of its stack depends on its time, so that a torn or misplaced byte shows. */
static const struct buffer *make_sample(struct bench *bench, uint32_t event, size_t words)
{
    fake_record_begin(&bench->record, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    FAKE_WORDS(&bench->record, 100 + event, bench->time + 1, 8 * words + 8);
    bench->time++;
    for (size_t i = 0; i < words; i++)
        buffer_uint(&bench->record, bench->time << 16 | i, 8);
    FAKE_WORDS(&bench->record, 0xdead, 8 * words);
    fake_record_end(&bench->record);
    bench->produced[event]++;
    return &bench->record;
}

static const struct buffer *make_name(struct bench *bench)
{
    fake_record_begin(&bench->record, PERF_RECORD_COMM, 0);
    FAKE_WORDS(&bench->record, FAKE_PAIR(1, 1));
    fake_record_string(&bench->record, "renamed");
    bench->time++;
    FAKE_WORDS(&bench->record, bench->time, 100);
    fake_record_end(&bench->record);
    return &bench->record;
}

static const struct buffer *make_lost(struct bench *bench, uint32_t event, uint64_t count)
{
    fake_record_begin(&bench->record, PERF_RECORD_LOST, 0);
    bench->time++;
    FAKE_WORDS(&bench->record, 100 + event, count, bench->time, 100 + event);
    fake_record_end(&bench->record);
    return &bench->record;
}

static void write_patiently(struct fake_ring *ring, const struct buffer *record)
{
    while (!fake_ring_write(ring, record))
        usleep(200);
}

static void count_sample(const struct record *record, struct tally *tally)
{
    const uint64_t *stack = (const uint64_t *)record->sample.stack;

    for (size_t i = 0; i < record->sample.stack_size / 8; i++)
        if (stack[i] != (record->time << 16 | i))
            fail_msg("word %zu of a stack is wrong", i);
    if (record->sample.stack_shortened && !tally->shortened++)
        tally->first_shortened_time = record->time;
    tally->kept[record->event]++;
}

static void count_gap(struct tally *tally)
{
    if (tally->gaps++)
        return;
    tally->names_before_gap = tally->names;
    tally->samples_before_gap = tally->kept[0];
}

/* One thread wrote all the rings, so each record follows from all before it: order is exact. */
static struct tally consume_all(struct bench *bench)
{
    struct tally tally = {0};
    struct record record;

    for (int status; (status = drain_next(bench->drain, &record, 100)) != SOURCE_END;) {
        if (status == SOURCE_IDLE)
            continue;
        assert_int_equal(status, SOURCE_RECORD);
        assert_true(record.time >= tally.time);
        tally.time = record.time;
        if (record.kind == RECORD_SAMPLE)
            count_sample(&record, &tally);
        else if (record.kind == RECORD_NAME)
            tally.names += strcmp(record.name.text, "renamed") == 0;
        else if (record.lost.gap_end)
            count_gap(&tally);
        else if (record.event == NO_ID)
            tally.undecodable += record.lost.count;
        else
            (record.lost.by_queue ? tally.dropped : tally.lost)[record.event] += record.lost.count;
    }
    for (size_t event = 0; event < EVENT_COUNT; event++)
        assert_int_equal(tally.kept[event] + tally.lost[event] + tally.dropped[event],
                         bench->produced[event]);
    return tally;
}

/* Like the kernel, it never waits for room, and announces a loss when there is room again. */
static void *produce_recklessly(void *argument)
{
    struct bench *bench = argument;
    uint64_t lost[RING_COUNT] = {0};
    uint64_t seed = 7;

    for (size_t kept = 0; kept < 20000;) {
        uint32_t at = (uint32_t)(test_random(&seed) >> 32) % RING_COUNT;
        struct fake_ring *ring = &bench->rings[at];
        size_t words = (size_t)(test_random(&seed) >> 32) % 60;

        if (lost[at] && fake_ring_write(ring, make_lost(bench, at % EVENT_COUNT, lost[at])))
            lost[at] = 0;
        if (fake_ring_write(ring, make_sample(bench, at % EVENT_COUNT, words)))
            kept++;
        else if (++lost[at] % 8 == 0)
            usleep(100);
    }
    for (uint32_t at = 0; at < RING_COUNT; at++)
        write_patiently(&bench->rings[at], make_lost(bench, at % EVENT_COUNT, lost[at]));
    drain_finish(bench->drain);
    return NULL;
}

static void run_against_producer(bool is_32_bit)
{
    const uint64_t four_gib = UINT64_C(1) << 32;
    struct bench bench;
    pthread_t producer;

    bench_init(&bench, 16384, four_gib - 100000);
    for (size_t i = 0; i < RING_COUNT; i++)
        bench.rings[i].is_32_bit = is_32_bit;
    /* The loss must not depend on how the threads are scheduled. */
    while (fake_ring_write(&bench.rings[0], make_sample(&bench, 0, 100)))
        continue;
    assert_true(fake_ring_write(&bench.rings[1], make_lost(&bench, 0, 1)));
    bench_start(&bench, 64 << 20);
    assert_int_equal(pthread_create(&producer, NULL, produce_recklessly, &bench), 0);

    struct tally tally = consume_all(&bench);
    pthread_join(producer, NULL);
    assert_true(tally.kept[0] + tally.kept[1] >= 20000);
    assert_true(tally.lost[0] > 0);
    assert_int_equal(tally.undecodable, 0);
    for (size_t i = 0; i < RING_COUNT; i++)
        assert_true(bench.rings[i].head > four_gib);
    bench_free(&bench);
}

TEST(kept_and_lost_add_up_under_a_64_bit_kernel)
{
    run_against_producer(false);
}

TEST(kept_and_lost_add_up_when_the_head_wraps_at_4_gib)
{
    run_against_producer(true);
}

TEST(a_stalled_consumer_costs_stacks_then_samples_but_no_names)
{
    struct bench bench;

    bench_init(&bench, 1 << 20, 0);
    bench_start(&bench, SMALLEST_QUEUE);
    for (uint32_t i = 0; i < 1500; i++) {
        write_patiently(&bench.rings[i % 2], make_sample(&bench, i % 3 == 0, 2048));
        write_patiently(&bench.rings[2], make_name(&bench));
    }
    while (fake_ring_unread(&bench.rings[2]))
        usleep(1000);
    drain_finish(bench.drain);

    struct tally tally = consume_all(&bench);
    assert_true(tally.first_shortened_time > 200);
    assert_true(tally.shortened > 300);
    assert_true(tally.dropped[0] > tally.dropped[1] && tally.dropped[1] > 0);
    assert_int_equal(tally.names, 1500);
    bench_free(&bench);
}

/* Shows the sleeping thread four times what the queue holds, an instant before the finish. */
static bool finishes_with_everything(void)
{
    struct bench bench;
    struct fake_ring *ring = &bench.rings[0];

    bench_init(&bench, 16 << 20, 0);
    for (size_t i = 0; i < 1000; i++)
        assert_true(fake_ring_write(ring, make_sample(&bench, 0, 2048)));
    ring->control->data_head = 0;
    bench_start(&bench, SMALLEST_QUEUE);
    usleep(2000);
    fake_ring_publish(ring, 0);
    drain_finish(bench.drain);
    usleep(50000);

    struct tally tally = consume_all(&bench);
    bench_free(&bench);
    return tally.kept[0] == 1000 && !tally.shortened;
}

/* A pass that falls within that instant may rightly drop samples. */
TEST(finishing_waits_for_the_consumer_and_drops_nothing)
{
    assert_true(finishes_with_everything() || finishes_with_everything());
}

TEST(an_undecodable_record_is_counted_and_the_ring_lives_on)
{
    struct bench bench;

    bench_init(&bench, 4096, 0);
    fake_record_begin(&bench.record, PERF_RECORD_SAMPLE, 0);
    FAKE_WORDS(&bench.record, 100);
    assert_true(fake_ring_write(&bench.rings[0], &bench.record));
    fake_record_end(&bench.record);
    assert_true(fake_ring_write(&bench.rings[1], &bench.record));
    assert_true(fake_ring_write(&bench.rings[1], make_sample(&bench, 0, 4)));
    bench_start(&bench, SMALLEST_QUEUE);
    drain_finish(bench.drain);
    assert_int_equal(consume_all(&bench).undecodable, 2);
    bench_free(&bench);
}

static struct tally drain_names_then_a_full_ring_of_samples(size_t names)
{
    struct bench bench;

    bench_init(&bench, 4096, 8000);
    for (size_t i = 0; i < names; i++)
        assert_true(fake_ring_write(&bench.rings[0], make_name(&bench)));
    while (fake_ring_write(&bench.rings[1], make_sample(&bench, 0, 4)))
        continue;
    bench.produced[0]--;
    bench_start(&bench, SMALLEST_QUEUE);
    drain_finish(bench.drain);

    struct tally tally = consume_all(&bench);
    bench_free(&bench);
    return tally;
}

TEST(a_full_tracking_ring_is_reported_before_the_samples_that_follow)
{
    const size_t names_that_fit = 4096 / 40;
    struct tally tally = drain_names_then_a_full_ring_of_samples(names_that_fit);

    assert_true(tally.gaps > 0);
    assert_int_equal(tally.names_before_gap, names_that_fit);
    assert_int_equal(tally.samples_before_gap, 0);
    assert_int_equal(drain_names_then_a_full_ring_of_samples(names_that_fit / 2).gaps, 0);
}

TEST(a_ring_that_hung_up_is_still_read_and_nobody_spins)
{
    struct bench bench;
    struct record record;
    int ends[2];

    assert_int_equal(pipe(ends), 0);
    close(ends[1]);
    bench_init(&bench, 4096, 0);
    for (size_t i = 0; i < RING_COUNT; i++)
        bench.rings[i].ring.fd = ends[0];
    bench_start(&bench, SMALLEST_QUEUE);

    uint64_t before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < 3; i++)
        assert_int_equal(drain_next(bench.drain, &record, 100), SOURCE_IDLE);
    assert_true(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before < 50 * NS_PER_MS);

    assert_true(fake_ring_write(&bench.rings[0], make_name(&bench)));
    while (drain_next(bench.drain, &record, 100) == SOURCE_IDLE)
        continue;
    assert_int_equal(record.kind, RECORD_NAME);
    bench_free(&bench);
    close(ends[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kept_and_lost_add_up_under_a_64_bit_kernel),
        cmocka_unit_test(kept_and_lost_add_up_when_the_head_wraps_at_4_gib),
        cmocka_unit_test(a_stalled_consumer_costs_stacks_then_samples_but_no_names),
        cmocka_unit_test(finishing_waits_for_the_consumer_and_drops_nothing),
        cmocka_unit_test(an_undecodable_record_is_counted_and_the_ring_lives_on),
        cmocka_unit_test(a_full_tracking_ring_is_reported_before_the_samples_that_follow),
        cmocka_unit_test(a_ring_that_hung_up_is_still_read_and_nobody_spins),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
