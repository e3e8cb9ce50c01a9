#include "profiler/source/perf_data/order.h"

/* Beyond this, waiting records that are in a file are left there and not kept in memory. */
#define COMFORTABLE_CHUNKS (((size_t)16 << 20) / PERF_CHUNK_BYTES)

#define FIRST_UNKNOWN_KERNEL_TYPE 23
#define MISC_FILTERED_BY_BPF (1U << 15)
/* perf record --off-cpu writes its totals last, with a made-up time from here on. */
#define FIRST_MADE_UP_TIME (UINT64_MAX << 32)

/* Not one of enum source_status: the record was dealt with, and there is none to pass on yet. */
#define NOTHING_YET SOURCE_IDLE

static bool is_before(const struct perf_waiting *a, const struct perf_waiting *b)
{
    return a->time != b->time ? a->time < b->time : a->position < b->position;
}

static int heap_push(struct perf_order *order, struct perf_waiting entry)
{
    size_t at = order->heap.count;

    if (vec_push(&order->heap, entry))
        return -ENOMEM;
    for (; at && is_before(&entry, &order->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
        order->heap.items[at] = order->heap.items[(at - 1) / 2];
    order->heap.items[at] = entry;
    return 0;
}

static struct perf_waiting heap_pop(struct perf_order *order)
{
    struct perf_waiting *heap = order->heap.items;
    size_t count = --order->heap.count;
    struct perf_waiting oldest = heap[0], last = heap[count];
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && is_before(&heap[child + 1], &heap[child]))
            child++;
        if (!is_before(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return oldest;
}

static int take_own_record(struct perf_order *order, const struct perf_frame *frame,
                           struct error *error)
{
    struct perf_header *header = order->header;
    struct cursor body = perf_frame_body(frame);
    int result = 0;

    switch (frame->header.type) {
    case PERF_OWN_ATTR:
        result = perf_header_add_attr_record(header, body);
        break;
    case PERF_OWN_EVENT_TYPE:
        result = perf_header_add_event_type(header, body);
        break;
    case PERF_OWN_EVENT_UPDATE:
        result = perf_header_update_event(header, body);
        break;
    case PERF_OWN_BUILD_ID:
        result = perf_header_add_build_id(header, frame->header.misc, body);
        break;
    case PERF_OWN_FEATURE: {
        uint64_t feature = cursor_u64(&body);

        result = perf_header_add_feature(header, feature, body);
        break;
    }
    case PERF_OWN_FINISHED_ROUND:
        /* A round is one pass over all rings, so a record is at most one round late. */
        order->safe_time = order->newest_time_of_last_round;
        order->newest_time_of_last_round = order->newest_time;
        break;
    case PERF_OWN_AUXTRACE:
        order->omitted.trace_records++;
        break;
    default:
        order->omitted.unknown_records += frame->header.type >= PERF_OWN_FIRST_UNKNOWN;
        break;
    }
    return result ? perf_file_explain_bad_event(order->stream.file, result, error) : NOTHING_YET;
}

static int enqueue(struct perf_order *order, const struct perf_frame *frame, uint64_t time,
                   struct error *error)
{
    bool keep = !frame->can_reread || order->stream.chunks_in_use <= COMFORTABLE_CHUNKS;
    struct perf_waiting entry = {
        .time = time,
        .position = frame->position,
        .chunk = keep ? frame->chunk : NULL,
        .offset = (uint32_t)(frame->bytes - frame->chunk->bytes),
        .size = frame->header.size,
    };

    if (heap_push(order, entry))
        return error_no_memory(error);
    frame->chunk->references += keep;
    if (time > order->newest_time)
        order->newest_time = time;
    return NOTHING_YET;
}

static bool is_of_no_use(const struct perf_frame *frame, const struct record *record)
{
    return record->kind == RECORD_OTHER || record->kind == RECORD_SWITCH ||
           (record->kind == RECORD_MAP && !record->map.executable) ||
           (record->kind == RECORD_LOST && frame->header.misc & MISC_FILTERED_BY_BPF);
}

static int take_kernel_record(struct perf_order *order, const struct perf_frame *frame,
                              struct record *record, struct error *error)
{
    const struct perf_header *header = order->header;

    if (frame->header.type >= FIRST_UNKNOWN_KERNEL_TYPE) {
        order->omitted.unknown_records++;
        return NOTHING_YET;
    }

    int result = record_decode(header->decoder, frame->bytes, frame->header.size, record);
    order->omitted.stray_samples += result == -ENOENT;
    order->omitted.damaged_records += result == -EBADMSG;
    if (result || is_of_no_use(frame, record))
        return NOTHING_YET;

    /* Where only samples have a time, file order is all that relates them to the mappings. */
    if (!record->time || record->time == UINT64_MAX || !header->events.items[0].attr.sample_id_all)
        return SOURCE_RECORD;
    order->omitted.late_records +=
        record->kind != RECORD_SAMPLE && record->time < order->forced_time;
    return enqueue(order, frame, record->time, error);
}

static int pass_on_oldest(struct perf_order *order, struct record *record, struct error *error)
{
    struct perf_waiting entry = heap_pop(order);
    const uint8_t *bytes = entry.chunk ? entry.chunk->bytes + entry.offset : order->reread;

    order->lent = entry.chunk;
    if (!entry.chunk) {
        int result =
            perf_stream_reread(&order->stream, entry.position, order->reread, entry.size, error);
        if (result)
            return result;
    }
    if (record_decode(order->header->decoder, bytes, entry.size, record) == 0)
        return SOURCE_RECORD;
    order->omitted.damaged_records++;
    return NOTHING_YET;
}

static int step(struct perf_order *order, struct record *record, struct error *error)
{
    struct perf_frame frame;

    perf_stream_release(&order->stream, order->lent);
    order->lent = NULL;
    if (order->heap.count) {
        uint64_t oldest = order->heap.items[0].time;

        if (order->has_ended || oldest <= order->safe_time)
            return pass_on_oldest(order, record, error);
        if (order->heap.count >= PERF_MAX_WAITING_RECORDS ||
            order->stream.chunks_in_use >= PERF_MAX_WAITING_BYTES / PERF_CHUNK_BYTES) {
            order->forced_time = oldest;
            return pass_on_oldest(order, record, error);
        }
    }
    if (order->has_ended)
        return SOURCE_END;

    int status = perf_stream_next(&order->stream, &frame, error);
    order->has_ended = status == SOURCE_END;
    if (status != SOURCE_RECORD)
        return order->has_ended ? NOTHING_YET : status;
    return frame.header.type >= PERF_OWN_ATTR ? take_own_record(order, &frame, error)
                                              : take_kernel_record(order, &frame, record, error);
}

static int next_record(struct record_source *source, struct record *record, struct error *error)
{
    struct perf_order *order = (struct perf_order *)source;
    int status;

    do
        status = step(order, record, error);
    while (status == NOTHING_YET);
    if (status == SOURCE_RECORD && record->time >= FIRST_MADE_UP_TIME)
        record->time = 0;
    return status;
}

void perf_order_init(struct perf_order *order, const struct perf_file *file,
                     struct perf_header *header, struct progress *progress)
{
    *order = (struct perf_order){.source.next = next_record, .header = header};
    perf_stream_init(&order->stream, file, header, progress);
}

void perf_order_destroy(struct perf_order *order)
{
    perf_stream_release(&order->stream, order->lent);
    vec_for_each(entry, &order->heap)
        perf_stream_release(&order->stream, entry->chunk);
    vec_free(&order->heap);
    perf_stream_destroy(&order->stream);
}
