#include "profiler/format/tables.h"

#include "notice/released.h"
#include "profiler/format/released.h"

#define NOWHERE SIZE_MAX

/* File ids from `first` on stand at `position` and after. A lost chunk starts a new run. */
struct id_run {
    uint64_t first;
    size_t position;
};

struct id_translation {
    VEC(struct id_run) runs;
    VEC(uint32_t) ids;
    uint64_t next;        /* the file id after the last one added */
    uint32_t placeholder; /* for an id that was lost; valid once `has_gaps` is set */
};

struct tables {
    struct catalog *catalog;
    const struct chunk_decoder *decoder;
    struct id_translation notices, strings, modules, functions, locations, threads, stacks;
    uint64_t stack_epoch;
    VEC(uint16_t) stack_depths; /* beside stacks.ids */
    VEC(struct source_frame) frames;
    size_t fact_count, notice_count;
    bool out_of_memory; /* sticky: check it before using an id */
    bool has_gaps;      /* a placeholder was needed */
};

static size_t search_runs(const struct id_translation *translation, uint64_t id)
{
    const struct id_run *runs = translation->runs.items;
    size_t low = vec_count_up_to(&translation->runs, first, id);

    if (low == 0)
        return NOWHERE;

    const struct id_run *run = &runs[low - 1];
    size_t end = low < translation->runs.count ? runs[low].position : translation->ids.count;
    return id - run->first < end - run->position ? run->position + (size_t)(id - run->first)
                                                 : NOWHERE;
}

/* Unless a chunk was lost, there is a single run. */
static inline size_t position_of(const struct id_translation *translation, uint64_t id)
{
    if (translation->runs.count == 1 &&
        id - translation->runs.items[0].first < translation->ids.count)
        return (size_t)(id - translation->runs.items[0].first);
    return search_runs(translation, id);
}

/* File ids must ascend. Returns false, adding nothing, when this one does not. */
static bool add_translation(struct tables *tables, struct id_translation *translation,
                            uint64_t file_id, uint32_t id)
{
    struct id_run run = {.first = file_id, .position = translation->ids.count};

    if (file_id < translation->next || file_id >= NO_ID)
        return false;
    if (id == NO_ID ||
        ((file_id > translation->next || !run.position) && vec_push(&translation->runs, run)) ||
        vec_push(&translation->ids, id)) {
        tables->out_of_memory = true;
        return false;
    }
    translation->next = file_id + 1;
    return true;
}

static void free_translation(struct id_translation *translation)
{
    vec_free(&translation->runs);
    vec_free(&translation->ids);
    translation->next = 0;
}

/* Makes the entries that lost ids stand for. */
static void add_placeholders(struct tables *tables)
{
    struct catalog *catalog = tables->catalog;
    string_id name = catalog_string(catalog, "[damaged]");
    uint32_t module = catalog_add_module(catalog, &(struct module_info){.name = name});
    uint32_t function = catalog_function(catalog, name, module);
    uint32_t location = catalog_add_location(catalog, module, 0, function);

    tables->has_gaps = true;
    tables->strings.placeholder = name;
    tables->modules.placeholder = module;
    tables->functions.placeholder = function;
    tables->locations.placeholder = location;
    tables->stacks.placeholder = catalog_stack(catalog, NO_ID, location);
    tables->threads.placeholder =
        catalog_thread(catalog, &(struct thread_info){-1, -1, name, name});
    tables->out_of_memory |= module == NO_ID || location == NO_ID ||
                             tables->stacks.placeholder == NO_ID ||
                             tables->threads.placeholder == NO_ID;
}

static inline uint32_t translate(struct tables *tables, const struct id_translation *translation,
                                 uint64_t id)
{
    size_t position = position_of(translation, id);

    if (position < translation->ids.count)
        return translation->ids.items[position];
    if (!tables->has_gaps)
        add_placeholders(tables);
    return tables->out_of_memory ? NO_ID : translation->placeholder;
}

static string_id string_of(struct tables *tables, uint64_t id)
{
    return id ? translate(tables, &tables->strings, id) : 0;
}

uint32_t tables_stack(struct tables *tables, uint64_t id)
{
    return translate(tables, &tables->stacks, id);
}

uint32_t tables_thread(struct tables *tables, uint64_t id)
{
    return translate(tables, &tables->threads, id);
}

void tables_enter_epoch(struct tables *tables, uint64_t epoch)
{
    if (epoch == tables->stack_epoch)
        return;
    tables->stack_epoch = epoch;
    free_translation(&tables->stacks);
    tables->stack_depths.count = 0;
}

/* One chunk being read. The last four fields are what its differences are taken from. */
struct table_chunk {
    struct tables *tables;
    struct cursor *body;
    struct error *error;
    uint64_t file_id; /* of the entry being read */
    uint64_t id, name, address, function;
};

typedef int entry_reader(struct table_chunk *chunk);

static uint64_t take_change(struct table_chunk *chunk, uint64_t *previous)
{
    return *previous += cursor_delta(chunk->body);
}

/* Whether the entry's fields were all there and all translated. */
static bool entry_is_sound(const struct table_chunk *chunk)
{
    return !chunk->body->failed && !chunk->tables->out_of_memory;
}

static void define(struct table_chunk *chunk, struct id_translation *translation, uint32_t id)
{
    if (!add_translation(chunk->tables, translation, chunk->file_id, id))
        cursor_fail(chunk->body);
}

static int refuse(struct table_chunk *chunk, const char *what, uint64_t limit)
{
    return chunk_refuse(chunk->tables->decoder, what, limit, chunk->error);
}

static int read_fact(struct table_chunk *chunk)
{
    const char *key = cursor_string(chunk->body);
    const char *value = cursor_string(chunk->body);

    if (++chunk->tables->fact_count > FORMAT_MAX_FACTS)
        return refuse(chunk, "facts", FORMAT_MAX_FACTS);
    if (entry_is_sound(chunk) && catalog_add_fact(chunk->tables->catalog, key, value))
        chunk->tables->out_of_memory = true;
    return 0;
}

static int read_notice(struct table_chunk *chunk)
{
    struct tables *tables = chunk->tables;
    struct notices *notices = &tables->catalog->notices;
    const char *text = cursor_string(chunk->body);

    if (++tables->notice_count > FORMAT_MAX_NOTICES)
        return refuse(chunk, "warnings", FORMAT_MAX_NOTICES);
    if (strlen(text) > NAME_MAX_BYTES)
        return refuse(chunk, "bytes in a warning", NAME_MAX_BYTES);
    if (!entry_is_sound(chunk))
        return 0;

    size_t before = notices->list.count;
    tables->out_of_memory |= notices_add_released(notices, text) != 0;
    if (notices->list.count > before)
        define(chunk, &tables->notices, (uint32_t)before);
    return 0;
}

static int read_topic(struct table_chunk *chunk)
{
    struct tables *tables = chunk->tables;
    size_t position = position_of(&tables->notices, chunk->file_id);
    uint64_t topic = cursor_varint(chunk->body);
    const char *subject = cursor_string(chunk->body);

    if (!entry_is_sound(chunk) || position == NOWHERE || topic >= TOPIC_COUNT)
        return 0;

    struct worded_notice *notice =
        &tables->catalog->notices.list.items[tables->notices.ids.items[position]];
    free(notice->subject);
    notice->subject = strdup(subject);
    notice->topic = (enum notice_topic)topic;
    tables->out_of_memory |= !notice->subject;
    return 0;
}

static int read_string(struct table_chunk *chunk)
{
    const char *text = cursor_string(chunk->body);

    if (strlen(text) > NAME_MAX_BYTES)
        return refuse(chunk, "bytes in a name", NAME_MAX_BYTES);
    if (entry_is_sound(chunk))
        define(chunk, &chunk->tables->strings, catalog_string(chunk->tables->catalog, text));
    return 0;
}

static int read_module(struct table_chunk *chunk)
{
    struct tables *tables = chunk->tables;
    struct module_info module = {0};

    chunk->file_id = cursor_varint(chunk->body);
    module.path = string_of(tables, cursor_varint(chunk->body));
    module.name = string_of(tables, cursor_varint(chunk->body));
    module.build_id = string_of(tables, cursor_varint(chunk->body));
    module.problem = string_of(tables, cursor_varint(chunk->body));
    module.code_checksum = cursor_varint(chunk->body);

    uint64_t kind = cursor_varint(chunk->body);
    uint64_t arch = cursor_varint(chunk->body);
    module.kind = kind < MODULE_KIND_COUNT ? (enum module_kind)kind : MODULE_UNKNOWN;
    module.arch = arch < ARCH_COUNT ? (enum arch)arch : ARCH_UNKNOWN;
    uint64_t flags = cursor_varint(chunk->body);
    module.has_file_offsets = flags & MODULE_FLAG_FILE_OFFSETS;
    module.has_symbols = flags & MODULE_FLAG_HAS_SYMBOLS;
    if (!entry_is_sound(chunk))
        return 0;

    size_t amended = position_of(&tables->modules, chunk->file_id);
    if (amended != NOWHERE)
        tables->catalog->modules.items[tables->modules.ids.items[amended]] = module;
    else if (chunk->file_id >= tables->modules.next)
        define(chunk, &tables->modules, catalog_add_module(tables->catalog, &module));
    return 0;
}

static int read_function(struct table_chunk *chunk)
{
    struct tables *tables = chunk->tables;
    string_id name = string_of(tables, take_change(chunk, &chunk->name));
    uint32_t module = translate(tables, &tables->modules, cursor_varint(chunk->body));

    if (!entry_is_sound(chunk))
        return 0;

    uint32_t id = catalog_function(tables->catalog, name, module);
    define(chunk, &tables->functions, id);
    if (id != NO_ID)
        tables->catalog->functions.items[id].is_unnamed =
            is_spelled_as_unnamed(tables->catalog, id);
    return 0;
}

static int read_function_flags(struct table_chunk *chunk)
{
    struct tables *tables = chunk->tables;
    size_t position = position_of(&tables->functions, chunk->file_id);
    uint64_t flags = cursor_varint(chunk->body);

    if (entry_is_sound(chunk) && position != NOWHERE)
        tables->catalog->functions.items[tables->functions.ids.items[position]].is_unnamed =
            flags & FUNCTION_FLAG_UNNAMED;
    return 0;
}

static int read_location(struct table_chunk *chunk)
{
    struct tables *tables = chunk->tables;
    uint32_t module = translate(tables, &tables->modules, cursor_varint(chunk->body));
    uint64_t address = take_change(chunk, &chunk->address);
    uint32_t function = translate(tables, &tables->functions, take_change(chunk, &chunk->function));

    if (entry_is_sound(chunk))
        define(chunk, &tables->locations,
               catalog_add_location(tables->catalog, module, address, function));
    return 0;
}

static int read_source(struct table_chunk *chunk)
{
    struct tables *tables = chunk->tables;
    size_t position = position_of(&tables->locations, take_change(chunk, &chunk->id));
    uint64_t count = cursor_varint(chunk->body);
    bool all_named = true;

    if (count > FORMAT_MAX_INLINE_DEPTH)
        return refuse(chunk, "inlined calls at one address", FORMAT_MAX_INLINE_DEPTH);
    tables->frames.count = 0;
    while (tables->frames.count < count && entry_is_sound(chunk)) {
        struct source_frame frame;

        frame.function = translate(tables, &tables->functions, cursor_varint(chunk->body));
        frame.file = string_of(tables, cursor_varint(chunk->body));
        frame.line = (uint32_t)cursor_varint(chunk->body);
        tables->out_of_memory |= vec_push(&tables->frames, frame) != 0;
        if (tables->has_gaps && entry_is_sound(chunk))
            all_named &= tables->catalog->functions.items[frame.function].name !=
                         tables->strings.placeholder;
    }
    /* Where the better names were lost, the location keeps the one it has. */
    if (count && position != NOWHERE && all_named && entry_is_sound(chunk) &&
        catalog_revise_location(tables->catalog, tables->locations.ids.items[position],
                                tables->frames.items, tables->frames.count))
        tables->out_of_memory = true;
    return 0;
}

static int read_thread(struct table_chunk *chunk)
{
    struct tables *tables = chunk->tables;
    struct thread_info thread;

    thread.pid = (int32_t)take_change(chunk, &chunk->id);
    thread.tid = (int32_t)take_change(chunk, &chunk->id);
    thread.name = string_of(tables, cursor_varint(chunk->body));
    thread.process_name = string_of(tables, cursor_varint(chunk->body));
    if (entry_is_sound(chunk))
        define(chunk, &tables->threads, catalog_thread(tables->catalog, &thread));
    return 0;
}

static int read_process(struct table_chunk *chunk)
{
    struct tables *tables = chunk->tables;
    struct process_info process;

    process.pid = (int32_t)cursor_varint(chunk->body);
    process.name = string_of(tables, cursor_varint(chunk->body));
    process.arguments = string_of(tables, cursor_varint(chunk->body));
    process.start = cursor_varint(chunk->body);
    process.end = cursor_varint(chunk->body);
    if (entry_is_sound(chunk) && catalog_add_process(tables->catalog, &process))
        tables->out_of_memory = true;
    return 0;
}

static int read_mark(struct table_chunk *chunk)
{
    struct tables *tables = chunk->tables;
    uint64_t time = take_change(chunk, &chunk->address);
    uint64_t kind = cursor_varint(chunk->body);
    string_id text = string_of(tables, cursor_varint(chunk->body));

    if (entry_is_sound(chunk) && kind < MARK_KIND_COUNT &&
        vec_push(&tables->catalog->marks, (struct mark){time, (enum mark_kind)kind, text}))
        tables->out_of_memory = true;
    return 0;
}

static int read_stack(struct table_chunk *chunk)
{
    struct tables *tables = chunk->tables;
    uint64_t distance = cursor_varint(chunk->body);
    uint32_t location = translate(tables, &tables->locations, cursor_varint(chunk->body));
    uint32_t parent = NO_ID;
    unsigned depth = 1;

    if (distance) {
        size_t position = position_of(&tables->stacks, chunk->file_id - distance);

        parent = tables_stack(tables, chunk->file_id - distance);
        depth += position == NOWHERE ? 1 : tables->stack_depths.items[position];
    }
    if (depth > FORMAT_MAX_STACK_DEPTH)
        return refuse(chunk, "frames in a stack", FORMAT_MAX_STACK_DEPTH);
    if (entry_is_sound(chunk))
        define(chunk, &tables->stacks,
               (tables->catalog->will_be_merged ? catalog_add_stack : catalog_stack)(
                   tables->catalog, parent, location));
    if (entry_is_sound(chunk) && vec_push(&tables->stack_depths, (uint16_t)depth))
        tables->out_of_memory = true;
    return 0;
}

int tables_read(struct tables *tables, uint32_t type, struct cursor *body, struct error *error)
{
    static entry_reader *const readers[] = {
        [CHUNK_FACTS] = read_fact,
        [CHUNK_NOTICES] = read_notice,
        [CHUNK_STRINGS] = read_string,
        [CHUNK_MODULES] = read_module,
        [CHUNK_FUNCTIONS] = read_function,
        [CHUNK_LOCATIONS] = read_location,
        [CHUNK_SOURCES] = read_source,
        [CHUNK_THREADS] = read_thread,
        [CHUNK_STACKS] = read_stack,
        [CHUNK_TOPICS] = read_topic,
        [CHUNK_PROCESSES] = read_process,
        [CHUNK_MARKS] = read_mark,
        [CHUNK_FUNCTION_FLAGS] = read_function_flags,
    };
    struct table_chunk chunk = {.tables = tables, .body = body, .error = error};

    if (type >= ARRAY_COUNT(readers) || !readers[type])
        return 0;
    if (type == CHUNK_STACKS)
        tables_enter_epoch(tables, cursor_varint(body));
    if (type != CHUNK_MODULES)
        chunk.file_id = cursor_varint(body);

    for (; body->left && !tables->out_of_memory; chunk.file_id++) {
        int result = readers[type](&chunk);

        if (result < 0)
            return result;
    }
    return tables->out_of_memory ? error_no_memory(error) : 0;
}

struct tables *tables_new(struct catalog *catalog, const struct chunk_decoder *decoder)
{
    struct tables *tables = malloc(sizeof(*tables));

    if (tables)
        *tables = (struct tables){.catalog = catalog, .decoder = decoder};
    return tables;
}

bool tables_have_gaps(const struct tables *tables)
{
    return tables->has_gaps;
}

void tables_free(struct tables *tables)
{
    free_translation(&tables->notices);
    free_translation(&tables->strings);
    free_translation(&tables->modules);
    free_translation(&tables->functions);
    free_translation(&tables->locations);
    free_translation(&tables->threads);
    free_translation(&tables->stacks);
    vec_free(&tables->stack_depths);
    vec_free(&tables->frames);
    free(tables);
}
