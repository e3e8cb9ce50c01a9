#include "ringbuf/decode.h"

#include <sys/mman.h>

#include "internal/cursor.h"
#include "internal/map.h"

/* Spelled out here, since the installed kernel headers may be older than the records. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)
#define MISC_MMAP_BUILD_ID (1U << 14)
#define TYPE_CALLCHAIN_DEFERRED 22
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* Every tracepoint's raw data has these flags. The two bits are for hard and soft interrupts. */
#define TRACE_FLAGS_OFFSET 2
#define TRACE_IN_INTERRUPT 0x18

#define WORD sizeof(uint64_t)
#define NO_POSITION SIZE_MAX

/* What sample_id_all appends to every record that is not a sample. */
#define TRAILER_FIELDS                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

struct layout {
    uint64_t fields;
    uint64_t trailer_fields;
    uint64_t read_format;
    uint64_t branch_format;
    uint64_t register_mask;
    uint64_t period;
    size_t woken_offset; /* 0 unless its samples are wake-ups */
    uint8_t precision;
};

struct record_decoder {
    VEC(struct layout) layouts;
    struct id_map events_by_id;
    uint32_t assumed_event;
    bool assumes_event;
    /* All events must agree on where the id is, or it could not be found. */
    size_t sample_id_offset;  /* from the start of the body */
    size_t trailer_id_offset; /* back from the end */
};

struct record_decoder *record_decoder_new(void)
{
    return calloc(1, sizeof(struct record_decoder));
}

void record_decoder_free(struct record_decoder *decoder)
{
    if (!decoder)
        return;
    vec_free(&decoder->layouts);
    id_map_free(&decoder->events_by_id);
    free(decoder);
}

/* The size of fields that take one word for each bit. */
static size_t words_for(uint64_t bits)
{
    size_t size = 0;

    for (; bits; bits &= bits - 1)
        size += WORD;
    return size;
}

static void locate_ids(struct record_decoder *decoder, const struct layout *layout)
{
    const uint64_t before_id =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    const uint64_t from_id_on = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

    decoder->sample_id_offset = decoder->trailer_id_offset = NO_POSITION;
    if (layout->fields & PERF_SAMPLE_IDENTIFIER) {
        decoder->sample_id_offset = 0;
        decoder->trailer_id_offset = WORD;
    } else if (layout->fields & PERF_SAMPLE_ID) {
        decoder->sample_id_offset = words_for(layout->fields & before_id);
        decoder->trailer_id_offset = words_for(layout->fields & from_id_on);
    }
    if (!layout->trailer_fields)
        decoder->trailer_id_offset = NO_POSITION;
}

int record_decoder_add_event(struct record_decoder *decoder, const struct perf_event_attr *attr)
{
    struct layout layout = {
        .fields = attr->sample_type,
        .trailer_fields = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0,
        .read_format = attr->read_format,
        .branch_format = attr->branch_sample_type,
        .precision = attr->precise_ip,
        .register_mask = attr->sample_type & PERF_SAMPLE_REGS_USER ? attr->sample_regs_user : 0,
        .period = attr->sample_period,
    };

    if (!decoder->layouts.count)
        locate_ids(decoder, &layout);
    return vec_push(&decoder->layouts, layout);
}

int record_decoder_add_id(struct record_decoder *decoder, uint32_t event, uint64_t id)
{
    return id_map_put(&decoder->events_by_id, id, event);
}

void record_decoder_assume_event(struct record_decoder *decoder, uint32_t event)
{
    decoder->assumed_event = event;
    decoder->assumes_event = true;
}

void record_decoder_expect_wakeups(struct record_decoder *decoder, uint32_t event, int offset)
{
    decoder->layouts.items[event].woken_offset = offset > 0 ? (size_t)offset : 0;
}

uint32_t record_decoder_event_count(const struct record_decoder *decoder)
{
    return (uint32_t)decoder->layouts.count;
}

uint32_t record_decoder_event_of(const struct record_decoder *decoder, uint64_t id)
{
    /* perf gives id 0 to the records that it makes up itself, in the first event's layout. */
    uint32_t event =
        decoder->layouts.count == 1 || !id ? 0 : id_map_get(&decoder->events_by_id, id);

    if (event == NO_ID && decoder->assumes_event)
        event = decoder->assumed_event;
    return event < decoder->layouts.count ? event : NO_ID;
}

static uint32_t event_at(const struct record_decoder *decoder, struct cursor body, size_t offset)
{
    /* An id that is absent reads as 0. */
    cursor_take(&body, offset);
    return record_decoder_event_of(decoder, cursor_u64(&body));
}

static void decode_counts(struct cursor *body, uint64_t format, struct record_counts *counts)
{
    size_t times =
        words_for(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    size_t id_offset = WORD;
    uint64_t length = 1;

    if (format & PERF_FORMAT_GROUP) {
        length = cursor_u64(body);
        cursor_take(body, times);
    } else {
        id_offset += times;
    }
    counts->id_offset = (uint8_t)id_offset;
    counts->entry_size = (uint8_t)(id_offset + words_for(format & (PERF_FORMAT_ID | FORMAT_LOST)));
    counts->entries = cursor_take_array(body, length, counts->entry_size);
    counts->length = format & PERF_FORMAT_ID ? (uint16_t)length : 0;
}

/*
 * The kernel gives one list, in which a marker starts the part for each mode. Only the first part
 * for the kernel and the first for user mode are kept: a guest's addresses mean nothing here.
 */
static void decode_chains(struct cursor *body, bool in_kernel, struct record_sample *sample)
{
    uint64_t count = cursor_u64(body);
    const uint8_t *words = cursor_take_array(body, count, WORD);
    struct cursor list = cursor_over(words, words ? (size_t)count * WORD : 0);
    struct record_chain *part = in_kernel ? &sample->kernel_chain : &sample->user_chain;

    sample->has_chains = true;
    while (list.left) {
        const uint8_t *entry = list.at;
        uint64_t address = cursor_u64(&list);

        if (address == CONTEXT_USER_DEFERRED && list.left == WORD) {
            sample->is_deferred = true;
            sample->cookie = cursor_u64(&list);
        } else if (address >= PERF_CONTEXT_MAX) {
            part = address == PERF_CONTEXT_KERNEL ? &sample->kernel_chain
                   : address == PERF_CONTEXT_USER ? &sample->user_chain
                                                  : NULL;
            part = part && !part->length ? part : NULL;
        } else if (part && !part->length++) {
            part->entries = entry;
        }
    }
}

static struct record_chain decode_user_chain(struct cursor *body)
{
    struct record_sample sample = {0};

    decode_chains(body, false, &sample);
    return sample.user_chain;
}

static void decode_branches(struct cursor *body, uint64_t format, struct record_sample *sample)
{
    uint64_t count = cursor_u64(body);

    if (format & BRANCH_HW_INDEX)
        cursor_u64(body);
    sample->branches = cursor_take_array(body, count, 3 * WORD);
    sample->branch_count = (size_t)count;
    if (format & BRANCH_COUNTERS)
        cursor_take_array(body, count, WORD);
}

static void decode_user_state(struct cursor *body, const struct layout *layout,
                              struct record_sample *sample)
{
    uint64_t abi = layout->fields & PERF_SAMPLE_REGS_USER ? cursor_u64(body) : 0;

    sample->register_mask = layout->register_mask;
    /* A later kind of register block has a size that we cannot know, and hides the stack. */
    if (abi > PERF_SAMPLE_REGS_ABI_64)
        return;
    if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
        sample->registers = cursor_take(body, words_for(layout->register_mask));
        sample->registers_are_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
    }

    uint64_t reserved = layout->fields & PERF_SAMPLE_STACK_USER ? cursor_u64(body) : 0;
    if (!reserved)
        return;
    sample->stack = cursor_take(body, reserved);

    uint64_t valid = cursor_u64(body);
    if (valid > reserved)
        cursor_fail(body);
    sample->stack_size = (size_t)valid;
    sample->stack_met_fault = valid < reserved;
}

/* Nothing that follows the stack is of use here, and the header's size steps over it. */
static void decode_raw(struct cursor *body, const struct layout *layout,
                       struct record_sample *sample)
{
    uint32_t size = cursor_u32(body);
    const uint8_t *bytes = cursor_take(body, size);
    struct cursor flags = cursor_over(bytes, bytes ? size : 0), woken = flags;

    if (!layout->woken_offset)
        return;
    cursor_take(&flags, TRACE_FLAGS_OFFSET);
    sample->in_interrupt = cursor_u8(&flags) & TRACE_IN_INTERRUPT;
    cursor_take(&woken, layout->woken_offset);
    sample->woken_tid = (int32_t)cursor_u32(&woken);
}

static void decode_sample(struct cursor *body, const struct layout *layout, struct record *record)
{
    struct record_sample *sample = &record->sample;
    uint64_t fields = layout->fields;

    record->kind = RECORD_SAMPLE;
    sample->precision = layout->precision;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        cursor_u64(body);
    if (fields & PERF_SAMPLE_IP)
        sample->ip = cursor_u64(body);
    if (fields & PERF_SAMPLE_TID) {
        record->pid = (int32_t)cursor_u32(body);
        record->tid = (int32_t)cursor_u32(body);
    }
    if (fields & PERF_SAMPLE_TIME)
        record->time = cursor_u64(body);
    cursor_take(body,
                words_for(fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    if (fields & PERF_SAMPLE_CPU)
        record->cpu = (int32_t)(uint32_t)cursor_u64(body);
    sample->period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(body) : layout->period;
    if (fields & PERF_SAMPLE_READ)
        decode_counts(body, layout->read_format, &sample->counts);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        decode_chains(body, record->in_kernel, sample);
    if (fields & PERF_SAMPLE_RAW)
        decode_raw(body, layout, sample);
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        decode_branches(body, layout->branch_format, sample);
    decode_user_state(body, layout, sample);
}

static void decode_file_identity(struct cursor *body, uint16_t misc, struct record_map *map)
{
    if (misc & MISC_MMAP_BUILD_ID) {
        uint8_t size = (uint8_t)cursor_u32(body);
        const uint8_t *id = cursor_take(body, sizeof(map->build_id));

        if (id && size <= sizeof(map->build_id)) {
            memcpy(map->build_id, id, size);
            map->build_id_size = size;
        }
    } else {
        map->device_major = cursor_u32(body);
        map->device_minor = cursor_u32(body);
        map->inode = cursor_u64(body);
        map->inode_generation = cursor_u64(body);
    }
}

static void decode_map(struct cursor *body, const struct perf_event_header *header,
                       struct record *record)
{
    struct record_map *map = &record->map;

    record->kind = RECORD_MAP;
    record->pid = (int32_t)cursor_u32(body);
    record->tid = (int32_t)cursor_u32(body);
    map->start = cursor_u64(body);
    map->length = cursor_u64(body);
    map->file_offset = cursor_u64(body);
    map->executable = !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (header->type == PERF_RECORD_MMAP2) {
        decode_file_identity(body, header->misc, map);

        /* Records that perf makes up may leave the protection out. */
        uint32_t protection = cursor_u32(body);
        if (protection && !(protection & PROT_EXEC))
            map->executable = false;
        cursor_u32(body);
    }
    map->path = cursor_string(body);
}

static void decode_task(struct cursor *body, uint32_t type, struct record *record)
{
    record->kind = type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
    record->pid = (int32_t)cursor_u32(body);
    record->fork.parent_pid = (int32_t)cursor_u32(body);
    record->tid = (int32_t)cursor_u32(body);
    record->fork.parent_tid = (int32_t)cursor_u32(body);
    cursor_u64(body);
}

/* Leaves `body` after the record's own fields. */
static void decode_side_band(const struct record_decoder *decoder, struct cursor *body,
                             const struct perf_event_header *header, struct record *record)
{
    switch (header->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        decode_map(body, header, record);
        break;
    case PERF_RECORD_COMM:
        record->kind = RECORD_NAME;
        record->pid = (int32_t)cursor_u32(body);
        record->tid = (int32_t)cursor_u32(body);
        record->name.text = cursor_string(body);
        record->name.by_exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        decode_task(body, header->type, record);
        break;
    case PERF_RECORD_LOST:
        record->kind = RECORD_LOST;
        record->event = record_decoder_event_of(decoder, cursor_u64(body));
        record->lost.count = cursor_u64(body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        record->kind = RECORD_LOST;
        record->lost.is_of_samples = true;
        record->lost.count = cursor_u64(body);
        break;
    case PERF_RECORD_THROTTLE:
        record->kind = RECORD_THROTTLE;
        cursor_u64(body);
        record->event = record_decoder_event_of(decoder, cursor_u64(body));
        cursor_u64(body);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        record->kind = RECORD_SWITCH;
        record->context_switch.out = header->misc & PERF_RECORD_MISC_SWITCH_OUT;
        record->context_switch.preempted = header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        break;
    case TYPE_CALLCHAIN_DEFERRED:
        record->kind = RECORD_DEFERRED_CHAIN;
        record->deferred.cookie = cursor_u64(body);
        record->deferred.chain = decode_user_chain(body);
        break;
    default:
        break;
    }
}

/* `rest` ends where the record does. Some records that perf makes up have no trailer. */
static void decode_trailer(struct cursor rest, uint64_t fields, struct record *record)
{
    size_t size = words_for(fields);

    if (rest.left < size)
        return;
    cursor_take(&rest, rest.left - size);
    if (fields & PERF_SAMPLE_TID) {
        int32_t pid = (int32_t)cursor_u32(&rest);
        int32_t tid = (int32_t)cursor_u32(&rest);

        /* These name the running task, which need not be the one that the body is about. */
        if (record->pid == -1 && record->tid == -1 && record->kind != RECORD_MAP) {
            record->pid = pid;
            record->tid = tid;
        }
    }
    if (fields & PERF_SAMPLE_TIME)
        record->time = cursor_u64(&rest);
    cursor_take(&rest, words_for(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    if (fields & PERF_SAMPLE_CPU)
        record->cpu = (int32_t)cursor_u32(&rest);
}

static void start_record(struct record *record, uint16_t misc)
{
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

    memset(record, 0, sizeof(*record));
    record->pid = record->tid = record->cpu = -1;
    record->in_kernel = mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_HYPERVISOR ||
                        mode == PERF_RECORD_MISC_GUEST_KERNEL;
    record->in_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

int record_decode(const struct record_decoder *decoder, const void *bytes, size_t size,
                  struct record *record)
{
    struct cursor whole = cursor_over(bytes, size);
    struct perf_event_header header;

    header.type = cursor_u32(&whole);
    header.misc = cursor_u16(&whole);
    header.size = cursor_u16(&whole);

    struct cursor body = cursor_split(&whole, (uint64_t)header.size - sizeof(header));
    if (body.failed)
        return -EBADMSG;
    start_record(record, header.misc);

    if (header.type == PERF_RECORD_SAMPLE) {
        record->event = event_at(decoder, body, decoder->sample_id_offset);
        if (record->event == NO_ID)
            return -ENOENT;
        decode_sample(&body, &decoder->layouts.items[record->event], record);
        if ((header.misc & PERF_RECORD_MISC_EXACT_IP) && record->sample.precision < 2)
            record->sample.precision = 2;
        return body.failed ? -EBADMSG : 0;
    }

    size_t back = decoder->trailer_id_offset;
    uint32_t writer = event_at(decoder, body, back <= body.left ? body.left - back : NO_POSITION);

    record->event = writer;
    decode_side_band(decoder, &body, &header, record);
    if (body.failed)
        return -EBADMSG;
    if (decoder->layouts.count)
        decode_trailer(body, decoder->layouts.items[writer == NO_ID ? 0 : writer].trailer_fields,
                       record);
    return 0;
}
