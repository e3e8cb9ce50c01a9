#include "profiler/source/perf_data/file.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "internal/buffer.h"

#define PIPE_HEADER_SIZE 16
#define HEADER_SIZE_WITHOUT_FEATURES 72
#define HEADER_SIZE 104
#define MAX_HEADER_SIZE 4096
#define FEATURE_COUNT 256
#define SECTION_ENTRY_SIZE 16
#define EVENT_TYPE_SIZE 72

struct section {
    uint64_t offset, size;
};

static struct section take_section(struct cursor *cursor)
{
    struct section section;

    section.offset = cursor_u64(cursor);
    section.size = cursor_u64(cursor);
    return section;
}

static bool seek_to(const struct perf_file *file, uint64_t offset)
{
    return offset <= file->size &&
           fseeko(file->stream, file->origin + (off_t)offset, SEEK_SET) == 0;
}

/* The cursor has failed if the section is not all there, and `buffer` if memory ran out. */
static struct cursor load(const struct perf_file *file, struct section section,
                          struct buffer *buffer)
{
    if (section.size == 0)
        return (struct cursor){0};

    bool fits = section.size <= PERF_MAX_SECTION_BYTES && seek_to(file, section.offset) &&
                section.size <= file->size - section.offset;
    uint8_t *room = fits ? buffer_room(buffer, (size_t)section.size) : NULL;
    if (!room || fread(room, (size_t)section.size, 1, file->stream) != 1)
        return (struct cursor){.failed = true};
    return cursor_over(room, (size_t)section.size);
}

static int explain_damage(const struct perf_file *file, const char *part, struct error *error)
{
    return error_set(error, EBADMSG,
                     "%s is a perf.data file that is cut short or damaged in %s; "
                     "copy it again, or record again",
                     file->name, part);
}

int perf_file_explain_bad_event(const struct perf_file *file, int result, struct error *error)
{
    if (result == -ENOMEM)
        return error_no_memory(error);
    if (result == -E2BIG)
        return error_set(error, E2BIG,
                         "%s has more than %u events or %u counters; record fewer at a time",
                         file->name, PERF_MAX_EVENTS, PERF_MAX_IDS);
    return explain_damage(file, "its list of events", error);
}

static int read_events(const struct perf_file *file, struct section section, uint64_t entry_size,
                       struct perf_header *header)
{
    struct buffer table = {0}, ids = {0};
    struct cursor entries = load(file, section, &table);
    int result = entries.left && entry_size > SECTION_ENTRY_SIZE ? 0 : -EBADMSG;

    while (result == 0 && entries.left) {
        struct cursor attr = cursor_split(&entries, entry_size - SECTION_ENTRY_SIZE);
        struct cursor its_ids = load(file, take_section(&entries), &ids);

        result = entries.failed ? -EBADMSG : perf_header_add_event(header, attr, its_ids);
    }
    if (table.failed || ids.failed)
        result = -ENOMEM;
    buffer_free(&table);
    buffer_free(&ids);
    return result;
}

static int read_event_types(const struct perf_file *file, struct section section,
                            struct perf_header *header, struct buffer *scratch)
{
    struct cursor entries = load(file, section, scratch);

    for (size_t i = 0; i < header->events.count && entries.left; i++)
        if (perf_header_add_event_type(header, cursor_split(&entries, EVENT_TYPE_SIZE)))
            return -ENOMEM;
    return 0;
}

/* After the records comes one section entry for each bit that is set. */
static int read_features(const struct perf_file *file, struct cursor bitmap,
                         struct perf_header *header, struct buffer *scratch)
{
    struct section entry = {header->data_offset + header->data_size, SECTION_ENTRY_SIZE};
    unsigned bits = 0;

    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++, bits >>= 1) {
        if (feature % 8 == 0)
            bits = cursor_u8(&bitmap);
        if (!(bits & 1))
            continue;

        struct cursor bytes = {0};
        /* An unfinished file has the bits, but records where the entries would be. */
        if (header->data_size && perf_feature_is_used(feature)) {
            bytes = load(file, entry, scratch);
            if (!bytes.failed)
                bytes = load(file, take_section(&bytes), scratch);
        }
        if (perf_header_add_feature(header, feature, bytes))
            return -ENOMEM;
        entry.offset += SECTION_ENTRY_SIZE;
    }
    return 0;
}

static int read_sections(const struct perf_file *file, uint64_t header_size,
                         struct perf_header *header, struct error *error)
{
    uint8_t bytes[HEADER_SIZE - PIPE_HEADER_SIZE];
    size_t size =
        (header_size < HEADER_SIZE ? (size_t)header_size : HEADER_SIZE) - PIPE_HEADER_SIZE;

    if (!seek_to(file, PIPE_HEADER_SIZE) || fread(bytes, size, 1, file->stream) != 1)
        return explain_damage(file, "its header", error);

    struct cursor fields = cursor_over(bytes, size);
    uint64_t attr_size = cursor_u64(&fields);
    struct section attrs = take_section(&fields);
    struct section data = take_section(&fields);
    struct section event_types = take_section(&fields);
    int result = read_events(file, attrs, attr_size, header);
    if (result)
        return perf_file_explain_bad_event(file, result, error);
    if (data.offset < header_size || data.size > UINT64_MAX / 2)
        return explain_damage(file, "its header", error);
    header->data_offset = data.offset;
    header->data_size = data.size;

    struct buffer scratch = {0};
    bool failed = read_event_types(file, event_types, header, &scratch) ||
                  read_features(file, fields, header, &scratch) || scratch.failed;
    buffer_free(&scratch);
    if (failed)
        return error_no_memory(error);
    return seek_to(file, data.offset) ? 0 : explain_damage(file, "its header", error);
}

/* It has no name, and is private: the stack copies in it may hold secrets. */
static FILE *create_temporary(const char *directory)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/pmcprof-XXXXXX", directory);

    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    unlink(path);

    FILE *stream = fdopen(fd, "w+b");
    if (!stream)
        close(fd);
    return stream;
}

/* The build ids come last and are needed first, so a whole file on a pipe has to be stored. */
static int spool(struct perf_file *file, struct error *error)
{
    const char *directory = getenv("TMPDIR");
    FILE *source = file->stream;
    char block[65536];

    if (!directory || !directory[0])
        directory = "/tmp";

    FILE *copy = create_temporary(directory);
    bool copied = copy && fseeko(copy, PIPE_HEADER_SIZE, SEEK_SET) == 0;
    if (copy) {
        *file = (struct perf_file){
            .stream = copy, .name = file->name, .size = PIPE_HEADER_SIZE, .is_spooled = true};
    }
    for (size_t size; copied && (size = fread(block, 1, sizeof(block), source)); file->size += size)
        copied = fwrite(block, size, 1, copy) == 1;
    if (copied && !ferror(source) && fflush(copy) == 0)
        return 0;

    int cause = errno;
    return error_set(error, cause,
                     "cannot copy %s to a temporary file in %s: %s; name the file with -i instead",
                     file->name, directory, strerror(cause));
}

static void measure(struct perf_file *file)
{
    off_t here = ftello(file->stream);

    if (here < PIPE_HEADER_SIZE || fseeko(file->stream, 0, SEEK_END))
        return;
    file->origin = here - PIPE_HEADER_SIZE;
    file->size = (uint64_t)(ftello(file->stream) - file->origin);
    fseeko(file->stream, here, SEEK_SET);
}

static bool is_header_size(uint64_t size)
{
    return size == PIPE_HEADER_SIZE ||
           (size >= HEADER_SIZE_WITHOUT_FEATURES && size <= MAX_HEADER_SIZE);
}

int perf_file_open(struct perf_file *file, FILE *stream, const char *name,
                   struct perf_header *header, struct error *error)
{
    uint64_t header_size;

    *file = (struct perf_file){.stream = stream, .name = name};
    if (fread(&header_size, sizeof(header_size), 1, stream) != 1)
        return explain_damage(file, "its header", error);
    if (is_header_size(__builtin_bswap64(header_size)))
        return error_set(error, ENOTSUP,
                         "%s is a perf.data file from a big-endian machine, and that byte order is "
                         "not supported; read it with perf",
                         name);
    if (!is_header_size(header_size))
        return explain_damage(file, "its header", error);

    measure(file);
    if (header_size == PIPE_HEADER_SIZE) {
        header->is_pipe = true;
        header->data_offset = PIPE_HEADER_SIZE;
        return 0;
    }

    int result = file->size ? 0 : spool(file, error);
    return result ? result : read_sections(file, header_size, header, error);
}

void perf_file_close(struct perf_file *file)
{
    if (file->is_spooled)
        fclose(file->stream);
    file->is_spooled = false;
}
