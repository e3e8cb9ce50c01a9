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
#define LINKS_PER_LIST 4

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

struct dump_record {
    uint32_t type;
    uint64_t time;
    struct cursor body; /* has failed unless all of the record is there */
    bool is_damaged;
};

struct dump_load {
    uint64_t start, size, number;
    struct cursor name, bytes;
};

static struct dump_record record_at(const struct jitdump *dump, size_t offset)
{
    struct cursor rest = dump->file;
    struct dump_record record;

    cursor_take(&rest, offset);
    record.type = cursor_u32(&rest);
    uint32_t size = cursor_u32(&rest);
    record.time = cursor_u64(&rest);
    record.is_damaged = !rest.failed && size < RECORD_HEAD_BYTES;
    if (record.is_damaged)
        cursor_fail(&rest);
    record.body = cursor_split(&rest, size - RECORD_HEAD_BYTES);
    return record;
}

/* The cursor has failed unless there is a record of that type. */
static struct cursor body_at(const struct jitdump *dump, uint32_t offset, enum record_type type)
{
    struct dump_record record = record_at(dump, offset);

    return offset && record.type == type ? record.body : (struct cursor){.failed = true};
}

static bool parse_load(struct cursor body, struct dump_load *load)
{
    cursor_take(&body, 16); /* pid, tid, and an address that writers do not agree on */
    load->start = cursor_u64(&body);
    load->size = cursor_u64(&body);
    load->number = cursor_u64(&body);
    load->name = body;
    cursor_string(&body);
    if (body.failed)
        return false;
    load->name.left -= body.left + 1;
    load->bytes = cursor_split(&body, load->size);
    return true;
}

/*
 * The specification puts .eh_frame_hdr first, but perf reads it last, and so most writers put it
 * there. It starts with its version, 1, which no length in .eh_frame does.
 */
static struct cursor parse_unwinding(struct cursor body)
{
    uint64_t size = cursor_u64(&body);
    uint64_t index_size = cursor_u64(&body);

    cursor_u64(&body); /* how much of it is in the process's memory */
    if (body.left && body.at[0] == 1)
        cursor_take(&body, index_size);
    return cursor_split(&body, size - index_size);
}

static uint32_t *list_of(const struct jitdump *dump, uint64_t page)
{
    return &dump->first_links.items[hash_mix(0, page) & (dump->first_links.count - 1)];
}

static int link_code(struct jitdump *dump, uint32_t position)
{
    const struct jitdump_code *code = &dump->codes.items[position];
    uint64_t last_page = (code->start + code->size - 1) >> PAGE_BITS;

    for (uint64_t page = code->start >> PAGE_BITS; page <= last_page; page++) {
        if (vec_push(&dump->links, (struct jitdump_link){position, *list_of(dump, page)}))
            return -ENOMEM;
        *list_of(dump, page) = (uint32_t)dump->links.count - 1;
    }
    return 0;
}

/* Links every code anew, into more lists. */
static int spread_links(struct jitdump *dump)
{
    size_t count = dump->first_links.count ? 4 * dump->first_links.count : 16;

    if (vec_reserve(&dump->first_links, count))
        return -ENOMEM;
    memset(dump->first_links.items, 0xff, count * sizeof(uint32_t)); /* NO_ID */
    dump->first_links.count = count;
    dump->links.count = 0;
    for (uint32_t position = 0; position < dump->codes.count; position++)
        if (link_code(dump, position))
            return -ENOMEM;
    return 0;
}

static int add_code(struct jitdump *dump, struct jitdump_code code, uint64_t size)
{
    if (!size)
        return 0;
    if (size > MAX_CODE_BYTES || code.start + size < code.start || dump->links.count >= MAX_LINKS)
        return -EBADMSG;
    code.size = (uint32_t)size;
    if (vec_push(&dump->codes, code))
        return -ENOMEM;
    return dump->links.count >= LINKS_PER_LIST * dump->first_links.count
               ? spread_links(dump)
               : link_code(dump, (uint32_t)dump->codes.count - 1);
}

/* Lines come before the code that they belong to. Gives the offset of their record, or 0. */
static uint32_t take_lines(struct jitdump *dump, uint64_t start)
{
    struct hash_probe probe = hash_probe(hash_mix(0, start));

    for (uint32_t offset; (offset = hash_index_next(&dump->waiting_lines, &probe)) != NO_ID;) {
        struct cursor body = body_at(dump, offset, DEBUG_INFO);

        if (cursor_u64(&body) == start) {
            hash_index_remove(&dump->waiting_lines, &probe);
            return offset;
        }
    }
    return 0;
}

static int read_lines(struct jitdump *dump, struct cursor body)
{
    uint64_t start = cursor_u64(&body);

    take_lines(dump, start);
    return hash_index_add(&dump->waiting_lines, hash_mix(0, start), (uint32_t)dump->parsed);
}

static int read_load(struct jitdump *dump, struct cursor body, uint64_t time)
{
    struct dump_load load;

    if (!parse_load(body, &load))
        return -EBADMSG;

    struct jitdump_code code = {load.start, time, .load = (uint32_t)dump->parsed,
                                .lines = take_lines(dump, load.start),
                                .unwinding = dump->unwinding};
    dump->unwinding = 0;
    return add_code(dump, code, load.size);
}

static uint64_t number_of(const struct jitdump *dump, size_t position)
{
    struct dump_load load;

    parse_load(body_at(dump, dump->codes.items[position].load, CODE_LOAD), &load);
    return load.number;
}

static uint32_t find_numbered(const struct jitdump *dump, uint64_t number, struct hash_probe *probe)
{
    uint32_t position;

    *probe = hash_probe(hash_mix(0, number));
    while ((position = hash_index_next(&dump->numbered, probe)) != NO_ID)
        if (number_of(dump, position) == number)
            break;
    return position;
}

/* Few runtimes move code, so the numbers are not indexed before one does. */
static int index_numbers(struct jitdump *dump)
{
    for (; dump->numbered_count < dump->codes.count; dump->numbered_count++) {
        uint64_t number = number_of(dump, dump->numbered_count);
        struct hash_probe probe;

        if (find_numbered(dump, number, &probe) != NO_ID)
            hash_index_remove(&dump->numbered, &probe);
        if (hash_index_add(&dump->numbered, hash_mix(0, number), (uint32_t)dump->numbered_count))
            return -ENOMEM;
    }
    return 0;
}

static int read_move(struct jitdump *dump, struct cursor body, uint64_t time)
{
    struct hash_probe probe;

    if (index_numbers(dump))
        return -ENOMEM;
    cursor_take(&body, 24); /* pid, tid, that address again, and the old start */
    uint64_t start = cursor_u64(&body);
    cursor_u64(&body); /* the size, which cannot change */
    uint32_t position = find_numbered(dump, cursor_u64(&body), &probe);
    if (body.failed || position == NO_ID)
        return -EBADMSG;

    struct jitdump_code moved = dump->codes.items[position];
    moved.start = start;
    moved.time = time;
    moved.is_moved = true;
    return add_code(dump, moved, moved.size);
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
        return read_lines(dump, body);
    case UNWINDING_INFO:
        dump->unwinding = (uint32_t)dump->parsed;
        return parse_unwinding(body).failed ? -EBADMSG : 0;
    default:
        return 0;
    }
}

static void read_header(struct jitdump *dump)
{
    struct cursor header = dump->file;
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
    if (!dump->is_damaged && size <= dump->file.left)
        dump->parsed = size;
}

int jitdump_feed(struct jitdump *dump, struct cursor file)
{
    dump->file = file;
    if (!dump->parsed && !dump->is_damaged)
        read_header(dump);
    while (dump->parsed && !dump->is_damaged) {
        struct dump_record record = record_at(dump, dump->parsed);

        dump->is_damaged = record.is_damaged;
        if (record.body.failed)
            break;

        int result = read_record(dump, record.type, record.body, record.time);
        if (result == -ENOMEM)
            return result;
        dump->bad_records += result != 0;
        dump->parsed += RECORD_HEAD_BYTES + record.body.left;
    }
    return 0;
}

const struct jitdump_code *jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time)
{
    const struct jitdump_code *found = NULL;

    for (uint32_t link = dump->links.count ? *list_of(dump, address >> PAGE_BITS) : NO_ID;
         link != NO_ID && (!found || found->time > time); link = dump->links.items[link].next) {
        const struct jitdump_code *code = &dump->codes.items[dump->links.items[link].code];

        if (address - code->start < code->size)
            found = code;
    }
    return found;
}

static bool is_script(const char *text)
{
    return text[0] == '/' || strncmp(text, "node:", 5) == 0 || strncmp(text, "file:", 5) == 0;
}

/* Gives the length of the text without the ":NUMBER" that it ends in, if it does. */
static size_t without_number(const char *text, size_t length)
{
    const char *colon = memrchr(text, ':', length);

    return colon && colon + 1 + strspn(colon + 1, "0123456789") == text + length
               ? (size_t)(colon - text)
               : length;
}

/*
 * V8 names a function "NAME SCRIPT:LINE:COLUMN", or in Node.js 18 "NAME SCRIPT:LINE". Gives the
 * script, which may be empty.
 */
static struct cursor script_in(const char *name)
{
    const char *script = strchr(name, ' ');

    while (script && !is_script(++script))
        script = strchr(script, ' ');

    size_t length = script ? without_number(script, without_number(script, strlen(script))) : 0;
    return cursor_over((const uint8_t *)script, length);
}

/* Copies the bytes and a terminator, and moves `room` past them. */
static struct cursor copy_to(char **room, struct cursor bytes)
{
    struct cursor copy = cursor_over((const uint8_t *)*room, bytes.left);

    if (bytes.left)
        memcpy(*room, bytes.at, bytes.left);
    (*room)[bytes.left] = 0;
    *room += bytes.left + 1;
    return copy;
}

/* One allocation, or NULL. */
static struct jitdump_function *copy_function(const struct jitdump *dump,
                                              const struct jitdump_code *code,
                                              const struct dump_load *load)
{
    struct cursor lines = body_at(dump, code->lines, DEBUG_INFO);
    struct cursor eh_frame = parse_unwinding(body_at(dump, code->unwinding, UNWINDING_INFO));

    cursor_u64(&lines); /* the code's start */

    struct jitdump_function *function = malloc(sizeof(*function) + 2 * (load->name.left + 1) +
                                               load->bytes.left + lines.left + eh_frame.left + 3);
    if (!function)
        return NULL;

    char *name = (char *)(function + 1), *room = name;
    *function = (struct jitdump_function){(uint32_t)(code - dump->codes.items), code->start,
                                          code->size, load->start, .name = name};
    copy_to(&room, load->name);
    function->script = (const char *)copy_to(&room, script_in(dump->is_from_v8 ? name : "")).at;
    function->bytes = copy_to(&room, load->bytes);
    /* V8 gives the lines of baseline code by their place in its bytecode, which is of no use. */
    if (!jit_name_is_v8_baseline(name))
        function->lines = copy_to(&room, lines);
    function->eh_frame = copy_to(&room, eh_frame);
    jit_name_drop_tier(name);
    return function;
}

/* Whether the load record is still the one that was indexed. */
static bool read_own_load(const struct jitdump *dump, const struct jitdump_code *code,
                          struct dump_load *load)
{
    struct dump_record record = record_at(dump, code->load);

    return record.type == CODE_LOAD && parse_load(record.body, load) && load->size == code->size &&
           (code->is_moved || (record.time == code->time && load->start == code->start));
}

int jitdump_read(struct jitdump *dump, const struct jitdump_code *code,
                 const struct jitdump_function **function)
{
    uint64_t position = (uint64_t)(code - dump->codes.items);
    uint32_t known = id_map_get(&dump->function_of, position);
    struct dump_load load;

    *function = known == NO_ID ? NULL : dump->functions.items[known];
    if (known != NO_ID)
        return 0;

    bool is_intact = read_own_load(dump, code, &load);
    struct jitdump_function *copy = is_intact ? copy_function(dump, code, &load) : NULL;
    if ((is_intact && !copy) || vec_push(&dump->functions, copy)) {
        free(copy);
        return -ENOMEM;
    }
    dump->lost_functions += !is_intact;
    *function = copy;
    return id_map_put(&dump->function_of, position, (uint32_t)dump->functions.count - 1);
}

/*
 * Takes the file name that ends an entry, and gives it without its terminator. Node.js 18 and 20
 * write freed memory, zero bytes and all, in place of most names. So a name from V8 ends only at
 * the next entry, which starts with an address in the code, or with the record.
 */
static struct cursor take_file_name(struct cursor *entries, bool is_from_v8, uint64_t base,
                                    uint64_t code_size)
{
    struct cursor name = *entries, next;

    do {
        cursor_string(entries);
        next = *entries;
    } while (is_from_v8 && entries->left && cursor_u64(&next) - base > code_size);
    name.left -= entries->left;
    while (name.left && !name.at[name.left - 1])
        name.left--;
    return name;
}

/* Gives "" if that is not known. `own` is how the dump names the function's own script. */
static const char *v8_file_named(const struct jitdump_function *code, struct cursor name,
                                 struct cursor own)
{
    const char *text = (const char *)name.at;

    if (code->script[0] && name.left == own.left && memcmp(name.at, own.at, own.left) == 0)
        return code->script;
    return strlen(text) == name.left && is_script(text) ? text : "";
}

uint32_t jitdump_line(const struct jitdump *dump, const struct jitdump_function *code,
                      uint64_t address, const char **file)
{
    struct cursor entries = code->lines;
    uint64_t count = cursor_u64(&entries);
    struct cursor first = entries;
    bool is_shifted =
        dump->is_from_v8 || cursor_u64(&first) == code->first_start + INJECTED_HEADER_BYTES;
    uint64_t base = code->first_start + (is_shifted ? INJECTED_HEADER_BYTES : 0);
    struct cursor name = cursor_over((const uint8_t *)"", 0), best_name = name;
    struct cursor own_name = name; /* of the first entry, which is not of an inlined call */
    uint64_t best = 0;
    uint32_t line = 0;

    for (uint64_t i = 0; i < count; i++) {
        uint64_t offset = cursor_u64(&entries) - base;
        uint32_t number = cursor_u32(&entries);

        cursor_u32(&entries); /* column or discriminator */
        struct cursor written = take_file_name(&entries, dump->is_from_v8, base, code->size);
        if (entries.failed)
            break;
        /* This stands for the name of the entry before. */
        if (written.left != 1 || written.at[0] != 0xff)
            name = written;
        if (i == 0)
            own_name = name;
        if (offset >= best && offset <= address - code->start) {
            best = offset;
            line = number <= INT32_MAX ? number : 0;
            best_name = name;
        }
    }
    if (!line)
        return 0;
    *file =
        dump->is_from_v8 ? v8_file_named(code, best_name, own_name) : (const char *)best_name.at;
    return **file || !dump->is_from_v8 ? line : 0;
}

void jitdump_free(struct jitdump *dump)
{
    vec_for_each(function, &dump->functions)
        free(*function);
    vec_free(&dump->functions);
    id_map_free(&dump->function_of);
    vec_free(&dump->codes);
    vec_free(&dump->first_links);
    vec_free(&dump->links);
    hash_index_free(&dump->numbered);
    hash_index_free(&dump->waiting_lines);
    *dump = (struct jitdump){0};
}
