#include "symbolize/jit/hotspot.h"

#include "symbolize/locate/process_image.h"

#define WORD_BYTES 8
#define MAX_TABLE_ENTRIES 4096
#define MAX_HEAPS 8
#define MAX_HOPS 4096
#define MAX_FRAME_WORDS (1 << 17)
#define MAX_PROLOGUE_BYTES 128
#define FREE_SEGMENT 0xff
#define MISSING UINT64_MAX

enum field {
    HEAPS,
    ARRAY_LENGTH,
    ARRAY_DATA,
    HEAP_MEMORY,
    HEAP_SEGMENT_MAP,
    HEAP_SEGMENT_BITS,
    SPACE_LOW,
    SPACE_HIGH,
    BLOCK_IS_USED,
    BLOB_NAME,
    BLOB_SIZE,
    BLOB_FRAME_WORDS,
    /* A JVM has one or the other of these. */
    BLOB_CODE_ADDRESS,
    BLOB_CODE_OFFSET,
    FIELD_COUNT,
};

static const struct {
    const char *type, *name;
    enum field field;
} wanted[] = {
    {"CodeCache", "_heaps", HEAPS},
    {"GrowableArrayBase", "_len", ARRAY_LENGTH},
    {"GenericGrowableArray", "_len", ARRAY_LENGTH},
    {"GrowableArray<int>", "_data", ARRAY_DATA},
    {"CodeHeap", "_memory", HEAP_MEMORY},
    {"CodeHeap", "_segmap", HEAP_SEGMENT_MAP},
    {"CodeHeap", "_log2_segment_size", HEAP_SEGMENT_BITS},
    {"VirtualSpace", "_low", SPACE_LOW},
    {"VirtualSpace", "_high", SPACE_HIGH},
    {"HeapBlock::Header", "_used", BLOCK_IS_USED},
    {"CodeBlob", "_name", BLOB_NAME},
    {"CodeBlob", "_size", BLOB_SIZE},
    {"CodeBlob", "_frame_size", BLOB_FRAME_WORDS},
    {"CodeBlob", "_code_begin", BLOB_CODE_ADDRESS},
    {"CodeBlob", "_code_offset", BLOB_CODE_OFFSET},
};

/* An entry of gHotSpotVMStructs. The first two are addresses of strings. */
struct table_entry {
    uint64_t type, name, type_of_field;
    uint32_t is_static, padding;
    uint64_t offset, address;
};

struct hotspot {
    int32_t pid;
    uint64_t table;               /* 0 once it has been read */
    uint64_t fields[FIELD_COUNT]; /* offsets; for HEAPS, an address */
    bool has_layout, is_readable, omits_frame_pointers;
    VEC(struct code_blob) blobs; /* by start */
};

struct hotspot *hotspot_new(int32_t pid, uint64_t table)
{
    struct hotspot *hotspot = malloc(sizeof(*hotspot));

    if (hotspot)
        *hotspot = (struct hotspot){.pid = pid, .table = table};
    return hotspot;
}

void hotspot_free(struct hotspot *hotspot)
{
    if (hotspot)
        vec_free(&hotspot->blobs);
    free(hotspot);
}

/* 0 where the memory cannot be read. */
static uint64_t number_at(const struct hotspot *hotspot, uint64_t address, size_t size)
{
    uint8_t bytes[WORD_BYTES];
    struct cursor read = cursor_over(bytes, process_read(hotspot->pid, address, bytes, size));

    return cursor_uint(&read, size);
}

static uint64_t field_of(const struct hotspot *hotspot, uint64_t object, enum field field,
                         size_t size)
{
    return number_at(hotspot, object + hotspot->fields[field], size);
}

static void read_text(const struct hotspot *hotspot, uint64_t address, char *text, size_t size)
{
    text[process_read(hotspot->pid, address, text, size - 1)] = 0;
}

static void read_layout(struct hotspot *hotspot)
{
    uint64_t at = number_at(hotspot, hotspot->table, WORD_BYTES);
    struct table_entry entry;
    char type[32], name[32];

    hotspot->table = 0;
    memset(hotspot->fields, 0xff, sizeof(hotspot->fields));
    for (size_t count = 0; count < MAX_TABLE_ENTRIES; count++, at += sizeof(entry)) {
        if (process_read(hotspot->pid, at, &entry, sizeof(entry)) != sizeof(entry) || !entry.type)
            break;
        read_text(hotspot, entry.type, type, sizeof(type));
        read_text(hotspot, entry.name, name, sizeof(name));
        for (size_t i = 0; i < ARRAY_COUNT(wanted); i++)
            if (strcmp(type, wanted[i].type) == 0 && strcmp(name, wanted[i].name) == 0)
                hotspot->fields[wanted[i].field] = entry.is_static ? entry.address : entry.offset;
    }
    hotspot->has_layout = hotspot->fields[BLOB_CODE_ADDRESS] != MISSING ||
                          hotspot->fields[BLOB_CODE_OFFSET] != MISSING;
    for (size_t field = 0; field < BLOB_CODE_ADDRESS; field++)
        hotspot->has_layout &= hotspot->fields[field] != MISSING;
}

/* For each segment of a heap, a map says how many segments to go back towards its block's start. */
static uint64_t block_in_heap(const struct hotspot *hotspot, uint64_t heap, uint64_t address)
{
    uint64_t memory = heap + hotspot->fields[HEAP_MEMORY];
    uint64_t low = field_of(hotspot, memory, SPACE_LOW, WORD_BYTES);

    if (address < low || address >= field_of(hotspot, memory, SPACE_HIGH, WORD_BYTES))
        return 0;

    uint64_t map =
        field_of(hotspot, heap + hotspot->fields[HEAP_SEGMENT_MAP], SPACE_LOW, WORD_BYTES);
    unsigned bits = field_of(hotspot, heap, HEAP_SEGMENT_BITS, 4) & 63;
    uint64_t segment = (address - low) >> bits;
    for (unsigned hops = 0; hops < MAX_HOPS; hops++) {
        uint64_t back = number_at(hotspot, map + segment, 1);

        if (back == FREE_SEGMENT || back > segment)
            return 0;
        if (!back)
            return low + (segment << bits);
        segment -= back;
    }
    return 0;
}

/* The address of the CodeBlob object, which follows its block's header; or 0. */
static uint64_t find_blob(const struct hotspot *hotspot, uint64_t address)
{
    uint64_t array = number_at(hotspot, hotspot->fields[HEAPS], WORD_BYTES);
    uint64_t count = field_of(hotspot, array, ARRAY_LENGTH, 4);
    uint64_t heaps = field_of(hotspot, array, ARRAY_DATA, WORD_BYTES);
    uint64_t block = 0;

    for (uint64_t i = 0; i < count && i < MAX_HEAPS && !block; i++)
        block =
            block_in_heap(hotspot, number_at(hotspot, heaps + i * WORD_BYTES, WORD_BYTES), address);
    if (!block || !field_of(hotspot, block, BLOCK_IS_USED, 1))
        return 0;
    /* That flag is the header's last field. */
    return block + (hotspot->fields[BLOCK_IS_USED] / WORD_BYTES + 1) * WORD_BYTES;
}

/* Whether the code begins by setting x86-64's frame pointer: mov %rsp, %rbp. */
static bool sets_frame_pointer(const struct hotspot *hotspot, uint64_t code)
{
    uint8_t bytes[MAX_PROLOGUE_BYTES];

    return memmem(bytes, process_read(hotspot->pid, code, bytes, sizeof(bytes)), "\x48\x8b\xec", 3);
}

static struct code_blob read_blob(struct hotspot *hotspot, uint64_t address)
{
    uint64_t object = hotspot->has_layout ? find_blob(hotspot, address) : 0;
    struct code_blob blob = {.kind = BLOB_OTHER};
    char name[32];

    if (!object)
        return (struct code_blob){0};
    blob.start = hotspot->fields[BLOB_CODE_ADDRESS] != MISSING
                     ? field_of(hotspot, object, BLOB_CODE_ADDRESS, WORD_BYTES)
                     : object + field_of(hotspot, object, BLOB_CODE_OFFSET, 4);
    blob.end = object + field_of(hotspot, object, BLOB_SIZE, 4);
    uint64_t words = field_of(hotspot, object, BLOB_FRAME_WORDS, 4);
    read_text(hotspot, field_of(hotspot, object, BLOB_NAME, WORD_BYTES), name, sizeof(name));
    if (!name[0] || blob.start < object || address < blob.start || address >= blob.end)
        return (struct code_blob){0};

    if (strcmp(name, "Interpreter") == 0) {
        blob.kind = BLOB_INTERPRETER;
    } else if (strstr(name, "vtable") || strstr(name, "InlineCache") || strstr(name, "I2C")) {
        blob.kind = BLOB_FRAMELESS;
    } else if (words >= 2 && words <= MAX_FRAME_WORDS) {
        blob.kind = BLOB_FIXED_FRAME;
        blob.frame_bytes = (uint32_t)words * WORD_BYTES;
        blob.keeps_frame_pointer = sets_frame_pointer(hotspot, blob.start);
        hotspot->omits_frame_pointers |= !blob.keeps_frame_pointer && strcmp(name, "nmethod") == 0;
    }
    hotspot->is_readable = true;
    return blob;
}

struct code_blob hotspot_blob_at(struct hotspot *hotspot, uint64_t address)
{
    size_t at = vec_count_up_to(&hotspot->blobs, start, address);

    if (at && address < hotspot->blobs.items[at - 1].end)
        return hotspot->blobs.items[at - 1];
    if (hotspot->table)
        read_layout(hotspot);

    struct code_blob blob = read_blob(hotspot, address);
    at = vec_count_up_to(&hotspot->blobs, start, blob.start);
    /* Without memory it is simply not remembered. */
    if (blob.kind != BLOB_UNKNOWN && !vec_push(&hotspot->blobs, blob)) {
        memmove(hotspot->blobs.items + at + 1, hotspot->blobs.items + at,
                (hotspot->blobs.count - 1 - at) * sizeof(blob));
        hotspot->blobs.items[at] = blob;
    }
    return blob;
}

void hotspot_forget(struct hotspot *hotspot)
{
    hotspot->blobs.count = 0;
}

bool hotspot_is_readable(const struct hotspot *hotspot)
{
    return hotspot->is_readable;
}

bool hotspot_omits_frame_pointers(const struct hotspot *hotspot)
{
    return hotspot->omits_frame_pointers;
}
