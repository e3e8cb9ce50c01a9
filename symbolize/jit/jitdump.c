#include "symbolize/jit/jitdump.h"

#include "symbolize/jit/tiers.h"

#define MAGIC 0x4a695444
#define HEADER_BYTES 40
#define RECORD_HEAD_BYTES 16
#define FLAG_COUNTS_CYCLES 1
#define V8_PADDING 0xdeadbeef
#define PAGE_BITS 12
#define MAX_CODE_BYTES (64 << 20)
#define MAX_LINKS (1 << 22)

/*
 * `perf inject` puts each function behind an ELF header of this size. For its sake, V8 and LLVM add
 * that much to the address of each line.
 */
#define INJECTED_HEADER_BYTES 0x40

enum record_type {
    CODE_LOAD,
    CODE_MOVE,
    DEBUG_INFO,
    CODE_CLOSE,
    UNWINDING_INFO,
};

static struct jitdump_part part_of(const struct jitdump *dump, struct cursor bytes)
{
    if (!bytes.left)
        return (struct jitdump_part){0};
    return (struct jitdump_part){(uint32_t)(bytes.at - dump->file.bytes), (uint32_t)bytes.left};
}

static int add_code(struct jitdump *dump, struct jitdump_code code, uint64_t number)
{
    uint32_t position = (uint32_t)dump->codes.count;

    if (!code.size)
        return 0;
    if (code.size > MAX_CODE_BYTES || code.start + code.size < code.start ||
        dump->links.count >= MAX_LINKS)
        return -EBADMSG;
    if (vec_push(&dump->codes, code) || id_map_put(&dump->numbered, number, position))
        return -ENOMEM;
    for (uint64_t page = code.start >> PAGE_BITS; page <= (code.start + code.size - 1) >> PAGE_BITS;
         page++) {
        struct jitdump_link link = {position, id_map_get(&dump->pages, page)};

        if (vec_push(&dump->links, link) ||
            id_map_put(&dump->pages, page, (uint32_t)dump->links.count - 1))
            return -ENOMEM;
    }
    return 0;
}

/* Lines come before the code that they belong to. */
static struct jitdump_part take_lines(struct jitdump *dump, uint64_t start)
{
    struct id_map_entry *waiting = id_map_entry(&dump->waiting_lines, start);

    if (!waiting || !waiting->id)
        return (struct jitdump_part){0};

    struct cursor rest = cursor_over(dump->file.bytes + waiting->id, dump->file.size - waiting->id);
    waiting->id = 0;
    cursor_u32(&rest); /* type */
    uint32_t size = cursor_u32(&rest);
    struct cursor body = cursor_split(&rest, size - 8);
    cursor_take(&body, 16); /* time and the code's start */
    return part_of(dump, body);
}

/* V8 names a function "NAME SCRIPT:LINE:COLUMN". */
static bool is_script(const char *text)
{
    return text[0] == '/' || strncmp(text, "node:", 5) == 0 || strncmp(text, "file:", 5) == 0;
}

static void add_script(struct jitdump *dump, const char *name)
{
    const char *script = dump->is_from_v8 ? strchr(name, ' ') : NULL;

    while (script && !is_script(++script))
        script = strchr(script, ' ');

    const char *column = script ? strrchr(script, ':') : NULL;
    const char *line = column ? memrchr(script, ':', (size_t)(column - script)) : NULL;
    if (line)
        buffer_append(&dump->names, script, (size_t)(line - script));
    buffer_append(&dump->names, "", 1);
}

static int read_load(struct jitdump *dump, struct cursor body, uint64_t time)
{
    struct jitdump_code code = {.time = time, .name = (uint32_t)dump->names.size};

    cursor_take(&body, 16); /* pid, tid, and an address that writers do not agree on */
    code.start = code.first_start = cursor_u64(&body);
    code.size = cursor_u64(&body);
    uint64_t number = cursor_u64(&body);
    const char *name = cursor_string(&body);
    if (body.failed)
        return -EBADMSG;

    code.bytes = part_of(dump, cursor_split(&body, code.size));
    code.lines = take_lines(dump, code.start);
    code.eh_frame = dump->eh_frame;
    dump->eh_frame = (struct jitdump_part){0};
    buffer_append(&dump->names, name, strlen(name) + 1);
    code.script = (uint32_t)dump->names.size;
    add_script(dump, name);
    if (dump->names.failed)
        return -ENOMEM;
    jit_name_drop_tier((char *)dump->names.bytes + code.name);
    return add_code(dump, code, number);
}

static int read_move(struct jitdump *dump, struct cursor body, uint64_t time)
{
    cursor_take(&body, 24); /* pid, tid, that address again, and the old start */
    uint64_t start = cursor_u64(&body);
    cursor_u64(&body); /* the size, which cannot change */
    uint64_t number = cursor_u64(&body);
    uint32_t position = id_map_get(&dump->numbered, number);

    if (body.failed || position == NO_ID)
        return -EBADMSG;

    struct jitdump_code moved = dump->codes.items[position];
    moved.start = start;
    moved.time = time;
    return add_code(dump, moved, number);
}

/*
 * The specification puts .eh_frame_hdr first, but perf reads it last, and so most writers put it
 * there. It starts with its version, 1, which no length in .eh_frame does.
 */
static int read_unwinding(struct jitdump *dump, struct cursor body)
{
    uint64_t size = cursor_u64(&body);
    uint64_t index_size = cursor_u64(&body);

    cursor_u64(&body); /* how much of it is in the process's memory */
    if (body.left && body.at[0] == 1)
        cursor_take(&body, index_size);
    dump->eh_frame = part_of(dump, cursor_split(&body, size - index_size));
    return body.failed ? -EBADMSG : 0;
}

/* Returns 0, -ENOMEM or -EBADMSG. */
static int read_record(struct jitdump *dump, uint32_t type, struct cursor body, uint64_t time)
{
    switch (type) {
    case CODE_LOAD:
        return read_load(dump, body, time);
    case CODE_MOVE:
        return read_move(dump, body, time);
    case DEBUG_INFO:
        return id_map_put(&dump->waiting_lines, cursor_u64(&body), (uint32_t)dump->parsed);
    case UNWINDING_INFO:
        return read_unwinding(dump, body);
    default:
        return 0;
    }
}

static void read_header(struct jitdump *dump)
{
    struct cursor header = cursor_over(dump->file.bytes, dump->file.size);
    uint32_t magic = cursor_u32(&header);

    cursor_u32(&header); /* version */
    uint32_t size = cursor_u32(&header);
    dump->machine = (uint16_t)cursor_u32(&header);
    dump->is_from_v8 = cursor_u32(&header) == V8_PADDING;
    cursor_take(&header, 12); /* pid and time */
    dump->counts_cycles = cursor_u64(&header) & FLAG_COUNTS_CYCLES;
    if (header.failed)
        return;
    dump->is_damaged = magic != MAGIC || size < HEADER_BYTES;
    if (!dump->is_damaged && size <= dump->file.size)
        dump->parsed = size;
}

int jitdump_feed(struct jitdump *dump, const uint8_t *bytes, size_t size)
{
    if (dump->is_damaged)
        return 0;
    buffer_append(&dump->file, bytes, size);
    if (dump->file.failed)
        return -ENOMEM;
    if (!dump->parsed)
        read_header(dump);
    while (dump->parsed) {
        struct cursor rest =
            cursor_over(dump->file.bytes + dump->parsed, dump->file.size - dump->parsed);
        uint32_t type = cursor_u32(&rest);
        uint32_t record_size = cursor_u32(&rest);
        uint64_t time = cursor_u64(&rest);

        dump->is_damaged = !rest.failed && record_size < RECORD_HEAD_BYTES;
        struct cursor body = cursor_split(&rest, record_size - RECORD_HEAD_BYTES);
        if (rest.failed || dump->is_damaged)
            break;

        int result = read_record(dump, type, body, time);
        if (result == -ENOMEM)
            return result;
        dump->bad_records += result != 0;
        dump->parsed += record_size;
    }
    return 0;
}

const struct jitdump_code *jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time)
{
    const struct jitdump_code *found = NULL;

    for (uint32_t link = id_map_get(&dump->pages, address >> PAGE_BITS);
         link != NO_ID && (!found || found->time > time); link = dump->links.items[link].next) {
        const struct jitdump_code *code = &dump->codes.items[dump->links.items[link].code];

        if (address - code->start < code->size)
            found = code;
    }
    return found;
}

uint32_t jitdump_line(const struct jitdump *dump, const struct jitdump_code *code, uint64_t address,
                      const char **file)
{
    struct cursor entries = jitdump_bytes(dump, code->lines);
    uint64_t count = cursor_u64(&entries);
    struct cursor first = entries;
    bool is_shifted =
        dump->is_from_v8 || cursor_u64(&first) == code->first_start + INJECTED_HEADER_BYTES;
    uint64_t base = code->first_start + (is_shifted ? INJECTED_HEADER_BYTES : 0);
    const char *name = "";
    const char *own_name = NULL; /* of the first entry, which is not of an inlined call */
    const char *best_name = "";
    uint64_t best = 0;
    uint32_t line = 0;

    for (uint64_t i = 0; i < count; i++) {
        uint64_t offset = cursor_u64(&entries) - base;
        uint32_t number = cursor_u32(&entries);

        cursor_u32(&entries); /* column or discriminator */
        const char *text = cursor_string(&entries);
        if (entries.failed)
            break;
        /* This stands for the name of the entry before. */
        if (strcmp(text, "\xff") != 0)
            name = text;
        own_name = own_name ? own_name : name;
        if (offset >= best && offset <= address - code->start) {
            best = offset;
            line = number <= INT32_MAX ? number : 0;
            *file = best_name = name;
        }
    }
    /* Node.js 20 writes stray bytes in place of most names, though the same ones for each file. */
    if (line && dump->is_from_v8 && !is_script(*file)) {
        *file = (const char *)dump->names.bytes + code->script;
        return **file && strcmp(best_name, own_name) == 0 ? line : 0;
    }
    return line;
}

void jitdump_free(struct jitdump *dump)
{
    buffer_free(&dump->file);
    buffer_free(&dump->names);
    vec_free(&dump->codes);
    vec_free(&dump->links);
    id_map_free(&dump->pages);
    id_map_free(&dump->numbered);
    id_map_free(&dump->waiting_lines);
    *dump = (struct jitdump){0};
}
