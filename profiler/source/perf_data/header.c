#include "profiler/source/perf_data/header.h"

#include "internal/buffer.h"

enum feature {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OSRELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_NRCPUS = 7,
    FEATURE_CPUDESC = 8,
    FEATURE_CMDLINE = 11,
    FEATURE_EVENT_DESC = 12,
    FEATURE_STAT = 19,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_CLOCK_DATA = 29,
    FEATURE_FIRST_UNKNOWN = 32,
};

#define MISC_BUILD_ID_SIZE (1U << 15)
#define EVENT_UPDATE_NAME 2

int perf_header_init(struct perf_header *header)
{
    *header = (struct perf_header){.decoder = record_decoder_new()};
    return header->decoder ? 0 : -ENOMEM;
}

void perf_header_destroy(struct perf_header *header)
{
    vec_for_each(event, &header->events)
        free(event->name);
    vec_free(&header->events);
    record_decoder_free(header->decoder);
    for (size_t i = 0; i < PERF_TEXT_COUNT; i++)
        free(header->texts[i]);
    vec_for_each(entry, &header->build_ids)
        free(entry->path);
    vec_free(&header->build_ids);
    hash_index_free(&header->build_id_index);
}

int perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids)
{
    struct perf_event event = {0};
    uint32_t index = (uint32_t)header->events.count;

    if (!attr.at || ids.failed || attr.left < PERF_ATTR_SIZE_VER0)
        return -EBADMSG;
    header->id_count += ids.left / sizeof(uint64_t);
    if (index == PERF_MAX_EVENTS || header->id_count > PERF_MAX_IDS)
        return -E2BIG;
    memcpy(&event.attr, attr.at, attr.left < sizeof(event.attr) ? attr.left : sizeof(event.attr));
    if (vec_push(&header->events, event) || record_decoder_add_event(header->decoder, &event.attr))
        return -ENOMEM;
    while (ids.left >= sizeof(uint64_t))
        if (record_decoder_add_id(header->decoder, index, cursor_u64(&ids)))
            return -ENOMEM;
    return 0;
}

int perf_header_add_attr_record(struct perf_header *header, struct cursor body)
{
    struct cursor peek = body;

    cursor_u32(&peek);
    uint32_t size = cursor_u32(&peek);
    struct cursor attr = cursor_split(&body, size ? size : PERF_ATTR_SIZE_VER0);
    return perf_header_add_event(header, attr, body);
}

/* Replaces `*text` with the NUL-padded string that fills `bytes`, unless that is empty. */
static int set_text(char **text, struct cursor bytes)
{
    if (!bytes.left || !bytes.at[0])
        return 0;
    free(*text);
    *text = strndup((const char *)bytes.at, bytes.left);
    return *text ? 0 : -ENOMEM;
}

static struct cursor take_string(struct cursor *bytes)
{
    return cursor_split(bytes, cursor_u32(bytes));
}

static int read_command(struct perf_header *header, struct cursor *bytes)
{
    struct buffer line = {0};

    for (uint32_t count = cursor_u32(bytes); count && !bytes->failed; count--) {
        struct cursor word = take_string(bytes);

        if (line.size)
            buffer_append_text(&line, " ");
        if (word.left)
            buffer_append(&line, word.at, strnlen((const char *)word.at, word.left));
    }

    int result = line.failed ? -ENOMEM
                             : set_text(&header->texts[PERF_TEXT_COMMAND],
                                        cursor_over(line.bytes, line.size));
    buffer_free(&line);
    return result;
}

static int name_event(struct perf_header *header, uint32_t event, struct cursor name)
{
    return event < header->events.count ? set_text(&header->events.items[event].name, name) : 0;
}

static int read_event_names(struct perf_header *header, struct cursor *bytes)
{
    uint32_t count = cursor_u32(bytes);
    uint32_t attr_size = cursor_u32(bytes);

    for (uint32_t i = 0; i < count && !bytes->failed; i++) {
        cursor_take(bytes, attr_size);

        uint64_t id_count = cursor_u32(bytes);
        struct cursor name = take_string(bytes);
        struct cursor ids = cursor_split(bytes, id_count * sizeof(uint64_t));
        uint64_t id = cursor_u64(&ids);

        if (name_event(header, id ? record_decoder_event_of(header->decoder, id) : i, name))
            return -ENOMEM;
    }
    return 0;
}

int perf_header_update_event(struct perf_header *header, struct cursor body)
{
    uint64_t what = cursor_u64(&body);
    uint32_t event = record_decoder_event_of(header->decoder, cursor_u64(&body));

    return what == EVENT_UPDATE_NAME ? name_event(header, event, body) : 0;
}

/* Old versions name events by their config alone, which is unambiguous only for tracepoints. */
int perf_header_add_event_type(struct perf_header *header, struct cursor entry)
{
    uint64_t config = cursor_u64(&entry);

    vec_for_each(event, &header->events)
        if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == config &&
            !event->name)
            return set_text(&event->name, entry);
    return 0;
}

static struct perf_build_id *find_build_id(const struct perf_header *header, const char *path)
{
    struct hash_probe probe = hash_probe(hash_bytes(path, strlen(path)));

    for (uint32_t at; (at = hash_index_next(&header->build_id_index, &probe)) != NO_ID;)
        if (strcmp(header->build_ids.items[at].path, path) == 0)
            return &header->build_ids.items[at];
    return NULL;
}

const struct perf_build_id *perf_header_build_id(const struct perf_header *header, const char *path)
{
    const struct perf_build_id *entry = find_build_id(header, path);

    return entry && entry->size ? entry : NULL;
}

/* Before perf 5.10 an id had no size, and linkers' shorter ones were padded with zeros. */
static uint8_t unpadded_size(const uint8_t *id)
{
    static const uint8_t zeros[20];

    for (size_t size = 0; size < sizeof(zeros); size += 8)
        if (memcmp(id + size, zeros, sizeof(zeros) - size) == 0)
            return (uint8_t)size;
    return sizeof(zeros);
}

int perf_header_add_build_id(struct perf_header *header, uint16_t misc, struct cursor body)
{
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct perf_build_id entry;

    cursor_u32(&body);
    const uint8_t *id = cursor_take(&body, sizeof(entry.bytes));
    uint8_t size = (uint8_t)cursor_u32(&body);
    const char *path = cursor_string(&body);
    if (body.failed || !id || mode >= PERF_RECORD_MISC_GUEST_KERNEL)
        return 0;
    memcpy(entry.bytes, id, sizeof(entry.bytes));
    entry.size = misc & MISC_BUILD_ID_SIZE && size < sizeof(entry.bytes) ? size : unpadded_size(id);

    /* Containers can give one path to two files, and the table does not say which ran where. */
    struct perf_build_id *known = find_build_id(header, path);
    if (known) {
        if (known->size != entry.size || memcmp(known->bytes, entry.bytes, entry.size) != 0)
            known->size = 0;
        return 0;
    }
    entry.path = strdup(path);
    if (!entry.path || vec_push(&header->build_ids, entry)) {
        free(entry.path);
        return -ENOMEM;
    }
    return hash_index_add(&header->build_id_index, hash_bytes(path, strlen(path)),
                          (uint32_t)header->build_ids.count - 1);
}

static int read_build_ids(struct perf_header *header, struct cursor *bytes)
{
    while (bytes->left) {
        cursor_u32(bytes);

        uint16_t misc = cursor_u16(bytes);
        uint64_t size = cursor_u16(bytes);
        if (perf_header_add_build_id(header, misc,
                                     cursor_split(bytes, size - sizeof(struct perf_event_header))))
            return -ENOMEM;
    }
    return 0;
}

static int read_feature(struct perf_header *header, uint64_t feature, struct cursor *bytes)
{
    switch (feature) {
    case FEATURE_BUILD_ID:
        return read_build_ids(header, bytes);
    case FEATURE_HOSTNAME:
        return set_text(&header->texts[PERF_TEXT_HOST], take_string(bytes));
    case FEATURE_OSRELEASE:
        return set_text(&header->texts[PERF_TEXT_KERNEL], take_string(bytes));
    case FEATURE_VERSION:
        return set_text(&header->texts[PERF_TEXT_VERSION], take_string(bytes));
    case FEATURE_ARCH:
        return set_text(&header->texts[PERF_TEXT_ARCH], take_string(bytes));
    case FEATURE_CPUDESC:
        return set_text(&header->texts[PERF_TEXT_CPU], take_string(bytes));
    case FEATURE_CMDLINE:
        return read_command(header, bytes);
    case FEATURE_EVENT_DESC:
        return read_event_names(header, bytes);
    case FEATURE_NRCPUS:
        cursor_u32(bytes);
        header->cpu_count = cursor_u32(bytes);
        return 0;
    case FEATURE_CLOCK_DATA:
        cursor_u64(bytes);
        header->start_time = cursor_u64(bytes);
        return 0;
    default:
        return 0;
    }
}

bool perf_feature_is_used(uint64_t feature)
{
    return (feature >= FEATURE_BUILD_ID && feature <= FEATURE_CPUDESC) ||
           feature == FEATURE_CMDLINE || feature == FEATURE_EVENT_DESC ||
           feature == FEATURE_CLOCK_DATA;
}

int perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor bytes)
{
    header->holds_counts |= feature == FEATURE_STAT;
    header->is_directory_part |= feature == FEATURE_DIR_FORMAT && !header->is_pipe;
    /* A pipe ends its features with an empty one, numbered just past the last that it knows. */
    if (header->is_pipe && !bytes.left)
        return 0;
    header->unknown_features += feature >= FEATURE_FIRST_UNKNOWN;
    if (!perf_feature_is_used(feature) || (!bytes.left && !bytes.failed))
        return 0;

    int result = read_feature(header, feature, &bytes);
    header->unreadable_features += bytes.failed;
    return result;
}
