#include "internal/cursor.h"
#include "tests/unit/ringbuf/fake_ring.h"
#include "tests/unit/unit.h"

#define TRAILER_FIELDS \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define TRAILER(id) FAKE_PAIR(70, 71), 5000, 3, (id)

/* Event n has the id 100 + n. */
static struct record_decoder *decoder_for(const struct perf_event_attr *attrs, uint32_t count)
{
    struct record_decoder *decoder = record_decoder_new();

    for (uint32_t i = 0; i < count; i++) {
        assert_int_equal(record_decoder_add_event(decoder, &attrs[i]), 0);
        assert_int_equal(record_decoder_add_id(decoder, i, 100 + i), 0);
    }
    return decoder;
}

static struct record decoded(const struct record_decoder *decoder, struct buffer *bytes)
{
    struct record record;

    fake_record_end(bytes);
    assert_int_equal(record_decode(decoder, bytes->bytes, bytes->size, &record), 0);
    return record;
}

static uint64_t word_at(const uint8_t *bytes, size_t offset)
{
    struct cursor cursor = cursor_over(bytes + offset, 8);

    return cursor_u64(&cursor);
}

static void add_counts(struct buffer *bytes, uint64_t format)
{
    bool is_group = format & PERF_FORMAT_GROUP;

    FAKE_WORDS(bytes, is_group ? 2 : 900);
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        FAKE_WORDS(bytes, 1);
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        FAKE_WORDS(bytes, 1);
    for (int member = 0; member <= is_group; member++) {
        if (is_group)
            FAKE_WORDS(bytes, 900 + member);
        if (format & PERF_FORMAT_ID)
            FAKE_WORDS(bytes, 100 + member);
        if (format & 1U << 4)
            FAKE_WORDS(bytes, 0);
    }
}

/* In the order of perf_event_open(2). */
static void build_sample(struct buffer *bytes, const struct perf_event_attr *attr)
{
    static const struct {
        uint64_t field, value;
    } words[] = {
        {PERF_SAMPLE_IDENTIFIER, 100}, {PERF_SAMPLE_IP, 0x1234}, {PERF_SAMPLE_TID, FAKE_PAIR(7, 8)},
        {PERF_SAMPLE_TIME, 5000},      {PERF_SAMPLE_ADDR, 1},    {PERF_SAMPLE_ID, 100},
        {PERF_SAMPLE_STREAM_ID, 1},    {PERF_SAMPLE_CPU, 3},     {PERF_SAMPLE_PERIOD, 77},
    };
    uint64_t fields = attr->sample_type;

    fake_record_begin(bytes, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    for (size_t i = 0; i < ARRAY_COUNT(words); i++)
        if (fields & words[i].field)
            FAKE_WORDS(bytes, words[i].value);
    if (fields & PERF_SAMPLE_READ)
        add_counts(bytes, attr->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        FAKE_WORDS(bytes, 2, PERF_CONTEXT_USER, 0x1234);
    if (fields & PERF_SAMPLE_RAW)
        FAKE_WORDS(bytes, FAKE_PAIR(12, 1), 1);
    if (fields & PERF_SAMPLE_BRANCH_STACK) {
        FAKE_WORDS(bytes, 1);
        if (attr->branch_sample_type & 1U << 17)
            FAKE_WORDS(bytes, 9);
        FAKE_WORDS(bytes, 0xf0, 0xf1, 0);
        if (attr->branch_sample_type & 1U << 19)
            FAKE_WORDS(bytes, 9);
    }
    if (fields & PERF_SAMPLE_REGS_USER)
        FAKE_WORDS(bytes, PERF_SAMPLE_REGS_ABI_32, 0xa0, 0xa1, 0xa2);
    if (fields & PERF_SAMPLE_STACK_USER)
        FAKE_WORDS(bytes, 24, 0x50, 0x51, 0xdead, 16);
    /* Weights, data sources, page sizes and whatever a later kernel adds. */
    for (uint64_t later = fields >> 17; later; later &= later - 1)
        FAKE_WORDS(bytes, UINT64_MAX);
}

static void check_sample(const struct record *record, const struct perf_event_attr *attr)
{
    const struct record_sample *sample = &record->sample;
    uint64_t fields = attr->sample_type;

    assert_int_equal(record->kind, RECORD_SAMPLE);
    assert_int_equal(sample->ip, fields & PERF_SAMPLE_IP ? 0x1234 : 0);
    assert_int_equal(record->tid, fields & PERF_SAMPLE_TID ? 8 : -1);
    assert_int_equal(record->time, fields & PERF_SAMPLE_TIME ? 5000 : 0);
    assert_int_equal(record->cpu, fields & PERF_SAMPLE_CPU ? 3 : -1);
    assert_int_equal(sample->period, fields & PERF_SAMPLE_PERIOD ? 77 : 66);
    assert_int_equal(sample->has_chains ? word_at(sample->user_chain.entries, 0) : 0,
                     fields & PERF_SAMPLE_CALLCHAIN ? 0x1234 : 0);
    assert_int_equal(sample->branches ? word_at(sample->branches, 8) : 0,
                     fields & PERF_SAMPLE_BRANCH_STACK ? 0xf1 : 0);
    assert_int_equal(sample->registers ? word_at(sample->registers, 16) : 0,
                     fields & PERF_SAMPLE_REGS_USER ? 0xa2 : 0);
    assert_int_equal(sample->stack ? word_at(sample->stack, sample->stack_size - 8) : 0,
                     fields & PERF_SAMPLE_STACK_USER ? 0x51 : 0);

    const struct record_counts *counts = &sample->counts;
    bool has_ids = fields & PERF_SAMPLE_READ && attr->read_format & PERF_FORMAT_ID;
    assert_int_equal(counts->length, has_ids ? 1 + !!(attr->read_format & PERF_FORMAT_GROUP) : 0);
    for (size_t i = 0; i < counts->length; i++) {
        assert_int_equal(word_at(counts->entries, i * counts->entry_size), 900 + i);
        assert_int_equal(word_at(counts->entries, i * counts->entry_size + counts->id_offset),
                         100 + i);
    }
}

TEST(any_mix_of_sample_fields_decodes)
{
    struct buffer bytes = {0};
    uint64_t seed = 1;

    for (int round = 0; round < 20000; round++) {
        struct perf_event_attr attr = {
            .sample_type = test_random(&seed) >> 20 & 0x1ffffff,
            .read_format = test_random(&seed) >> 20 & 0x1f,
            .branch_sample_type = test_random(&seed) >> 20 & 0xfffff,
            .sample_regs_user = 0x10005,
            .sample_period = 66,
        };
        struct record_decoder *decoder = decoder_for(&attr, 1);

        build_sample(&bytes, &attr);
        struct record record = decoded(decoder, &bytes);
        check_sample(&record, &attr);
        record_decoder_free(decoder);
    }
    buffer_free(&bytes);
}

TEST(a_sample_cut_at_any_word_is_refused)
{
    struct perf_event_attr attr = {
        .sample_type = 0x13fff, .read_format = 0x1f, .sample_regs_user = 7};
    struct record_decoder *decoder = decoder_for(&attr, 1);
    struct buffer bytes = {0};
    struct record record;

    build_sample(&bytes, &attr);
    decoded(decoder, &bytes);
    while ((bytes.size -= 8)) {
        fake_record_end(&bytes);
        assert_int_equal(record_decode(decoder, bytes.bytes, bytes.size, &record), -EBADMSG);
    }
    buffer_free(&bytes);
    record_decoder_free(decoder);
}

TEST(a_kernel_thread_has_neither_registers_nor_a_stack)
{
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                   .sample_regs_user = 7};
    struct record_decoder *decoder = decoder_for(&attr, 1);
    struct buffer bytes = {0};

    fake_record_begin(&bytes, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
    FAKE_WORDS(&bytes, PERF_SAMPLE_REGS_ABI_NONE, 0);

    struct record record = decoded(decoder, &bytes);
    assert_true(record.in_kernel);
    assert_null(record.sample.registers);
    assert_int_equal(record.sample.register_mask, 7);
    assert_int_equal(record.sample.stack_size, 0);
    buffer_free(&bytes);
    record_decoder_free(decoder);
}

TEST(a_plain_id_selects_the_event)
{
    const uint64_t fields = PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU;
    struct perf_event_attr attrs[] = {
        {.sample_type = fields, .sample_id_all = 1},
        {.sample_type = fields | PERF_SAMPLE_PERIOD, .sample_id_all = 1},
    };
    struct record_decoder *decoder = decoder_for(attrs, 2);
    struct buffer bytes = {0};

    fake_record_begin(&bytes, PERF_RECORD_SAMPLE, 0);
    FAKE_WORDS(&bytes, 0x1234, 5000, 101, 3, 77);
    struct record record = decoded(decoder, &bytes);
    assert_int_equal(record.event, 1);
    assert_int_equal(record.sample.period, 77);

    fake_record_begin(&bytes, PERF_RECORD_LOST_SAMPLES, 0);
    FAKE_WORDS(&bytes, 12, 5000, 101, 3);
    record = decoded(decoder, &bytes);
    assert_int_equal(record.event, 1);
    assert_int_equal(record.lost.count, 12);

    fake_record_begin(&bytes, PERF_RECORD_SAMPLE, 0);
    FAKE_WORDS(&bytes, 0x1234, 5000, 999, 3, 77);
    fake_record_end(&bytes);
    assert_int_equal(record_decode(decoder, bytes.bytes, bytes.size, &record), -ENOENT);
    buffer_free(&bytes);
    record_decoder_free(decoder);
}

static struct record_decoder *tracking_decoder(void)
{
    struct perf_event_attr attr = {.sample_type = TRAILER_FIELDS, .sample_id_all = 1};

    return decoder_for((struct perf_event_attr[]){attr, attr}, 2);
}

TEST(mappings_carry_an_inode_or_a_build_id)
{
    struct record_decoder *decoder = tracking_decoder();
    struct buffer bytes = {0};

    fake_record_begin(&bytes, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
    FAKE_WORDS(&bytes, FAKE_PAIR(7, 8), 0x1000, 0x2000, 0x3000, FAKE_PAIR(8, 1), 42, 43, PROT_EXEC);
    fake_record_string(&bytes, "/bin/app");
    FAKE_WORDS(&bytes, TRAILER(101));
    struct record record = decoded(decoder, &bytes);
    assert_true(record.kind == RECORD_MAP && record.event == 1 && record.time == 5000);
    assert_true(record.pid == 7 && record.map.executable && record.map.file_offset == 0x3000);
    assert_true(record.map.inode == 42 && record.map.inode_generation == 43);
    assert_string_equal(record.map.path, "/bin/app");

    fake_record_begin(&bytes, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | 1 << 14);
    FAKE_WORDS(&bytes, FAKE_PAIR(7, 8), 0x1000, 0x2000, 0, FAKE_PAIR(4, 0x64636261), 0, 0,
               PROT_READ);
    fake_record_string(&bytes, "/a/path/long/enough/to/pass/for/a/trailer");
    record = decoded(decoder, &bytes);
    assert_true(record.map.build_id_size == 4 && !record.map.inode && !record.map.executable);
    assert_memory_equal(record.map.build_id, "abcd", 4);
    assert_int_equal(record.time, 0);
    buffer_free(&bytes);
    record_decoder_free(decoder);
}

TEST(a_record_is_about_the_task_in_its_body_or_else_its_writer)
{
    struct record_decoder *decoder = tracking_decoder();
    struct buffer bytes = {0};

    fake_record_begin(&bytes, PERF_RECORD_FORK, 0);
    FAKE_WORDS(&bytes, FAKE_PAIR(80, 70), FAKE_PAIR(81, 71), 5000, TRAILER(100));
    struct record record = decoded(decoder, &bytes);
    assert_true(record.kind == RECORD_FORK && record.pid == 80 && record.tid == 81);
    assert_true(record.fork.parent_pid == 70 && record.fork.parent_tid == 71);

    fake_record_begin(&bytes, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT);
    FAKE_WORDS(&bytes, FAKE_PAIR(80, 81), TRAILER(100));
    record = decoded(decoder, &bytes);
    assert_true(record.kind == RECORD_SWITCH && record.tid == 71 && record.cpu == 3);
    assert_true(record.context_switch.out && !record.context_switch.preempted);
    buffer_free(&bytes);
    record_decoder_free(decoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_mix_of_sample_fields_decodes),
        cmocka_unit_test(a_sample_cut_at_any_word_is_refused),
        cmocka_unit_test(a_kernel_thread_has_neither_registers_nor_a_stack),
        cmocka_unit_test(a_plain_id_selects_the_event),
        cmocka_unit_test(mappings_carry_an_inode_or_a_build_id),
        cmocka_unit_test(a_record_is_about_the_task_in_its_body_or_else_its_writer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
