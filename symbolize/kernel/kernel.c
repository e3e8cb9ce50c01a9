/*
 * /proc/kallsyms starts with the kernel's own text, in order of address, which may come from the
 * cache instead. The rest is read only when an address lies outside that text. A 32-bit machine
 * that can ask for one name at a time does that, and never reads the table.
 */
#include "symbolize/kernel/kernel.h"

#include "internal/map.h"
#include "os/bpf_programs.h"
#include "os/kallsyms.h"
#include "os/kernel_lookup.h"
#include "os/procfs.h"
#include "symbolize/kernel/kernel_cache.h"
#include "symbolize/kernel/recorded_kernel.h"
#include "symbolize/names/demangle.h"

/* The table has no sizes. The last symbol of a loadable module is taken to be this long. */
#define LAST_SYMBOL_BYTES 4096
/* Reading the table again may take up a fifth of our time. A read takes about 50 ms. */
#define TIME_PER_READ 5
/* Programs come in bursts, so the share of this much idle time may be spent at once. */
#define SAVED_TIME (10 * NS_PER_SECOND)

struct kernel {
    const struct locator *locator;
    struct module_log *log;
    struct names parts;
    FILE *file; /* NULL once it has been read */
    struct kernel_table table;
    bool is_hidden;
    bool is_from_cache;                     /* and `file` is still at its start */
    uint64_t text_start, text_end;          /* of the running kernel's core; 0 when unknown */
    const struct recorded_kernel *recorded; /* NULL for the running kernel */
    uint64_t shift;                         /* from a recorded address to the table's */
    struct bpf_programs programs;           /* those that the table lists */
    uint64_t next_check;                    /* of monotonic_ns: when to look for new programs */
    uint64_t paid_at;                       /* when the reads so far are within their share */
    bool uses_lookup;                       /* for every name */
    bool has_tried_lookup, has_lookup;
    struct kernel_lookup lookup;
    struct id_map part_by_address; /* of those that were looked up */
    char build_id[BUILD_ID_TEXT_BYTES];
    char *last_name;
};

static int compare_symbols(const void *left, const void *right)
{
    const struct kernel_symbol *a = left;
    const struct kernel_symbol *b = right;

    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->name, b->name);
}

static uint32_t part_named(struct kernel *kernel, const char *name)
{
    for (size_t i = kernel->parts.list.count; i--;)
        if (strcmp(kernel->parts.list.items[i], name) == 0)
            return (uint32_t)i;
    return log_check(kernel->log, names_add(&kernel->parts, name))
               ? (uint32_t)kernel->parts.list.count - 1
               : 0;
}

static bool ends_text(const char *name)
{
    return strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0;
}

/* Some kernels have one of these before every function, for bytes that never run. */
static bool is_padding(const char *name)
{
    return strncmp(name, "__pfx_", 6) == 0 || strncmp(name, "__cfi_", 6) == 0;
}

static int add_line(struct kernel *kernel, const struct kallsyms_line *line)
{
    const char *name = line->name;

    /* Loadable modules lay elsewhere in a recorded kernel, and may have been other builds. */
    if (!line->address || (line->module ? kernel->recorded != NULL : !line->is_code) ||
        name[0] == '$' || is_padding(name))
        return 0;

    struct kernel_symbol symbol = {line->address, KERNEL_NOT_CODE,
                                   line->module ? part_named(kernel, line->module) : 0};
    if (line->is_code && !ends_text(name)) {
        symbol.name = (uint32_t)kernel->table.names.size;
        buffer_append(&kernel->table.names, name, strlen(name) + 1);
    }
    return kernel->table.names.failed ? -ENOMEM : vec_push(&kernel->table.symbols, symbol);
}

/* Returns 1 for a line, 0 at the end, or -ENOMEM. */
static int read_line(struct kernel *kernel)
{
    struct kallsyms_line line;

    if (kernel->is_hidden || !kallsyms_next(kernel->file, &line))
        return 0;
    if (add_line(kernel, &line))
        return -ENOMEM;
    /* Hidden addresses read as zero. Per-CPU variables can be at zero, but _stext cannot. */
    kernel->is_hidden = !kernel->table.symbols.count && strcmp(line.name, "_stext") == 0;
    return 1;
}

static int read_the_rest(struct kernel *kernel)
{
    int result;

    if (kernel->is_from_cache)
        kernel->table.symbols.count = kernel->table.names.size = 0;
    while ((result = read_line(kernel)) > 0)
        continue;
    fclose(kernel->file);
    kernel->file = NULL;
    vec_sort(&kernel->table.symbols, compare_symbols);
    if (!kernel->table.symbols.count)
        log_set_problem(kernel->log, "/proc/kallsyms hides its addresses from this user; "
                                     "record as root, with kernel.kptr_restrict below 2");
    return result;
}

/* Returns 1 at the end of the core's text, 0 when the file does not start with it, or -ENOMEM. */
static int read_core_text(struct kernel *kernel)
{
    int result;

    while ((result = read_line(kernel)) > 0) {
        size_t count = kernel->table.symbols.count;

        if (!count)
            continue;

        const struct kernel_symbol *last = &kernel->table.symbols.items[count - 1];
        if (last->owner || (count > 1 && last->address < last[-1].address))
            return 0;
        if (last->name == KERNEL_NOT_CODE)
            break;
    }
    return result;
}

static bool open_lookup(struct kernel *kernel)
{
    if (!kernel->has_tried_lookup)
        kernel->has_lookup = kernel_lookup_open(&kernel->lookup);
    kernel->has_tried_lookup = true;
    return kernel->has_lookup;
}

/* Where the table hides its addresses, the names are not meant to be had another way either. */
static bool start_lookups(struct kernel *kernel)
{
    struct kallsyms_line first;

    kernel->uses_lookup = sizeof(void *) == 4 && kallsyms_next(kernel->file, &first) &&
                          first.address && first.address <= UINT32_MAX && open_lookup(kernel);
    if (sizeof(void *) == 4)
        rewind(kernel->file);
    return kernel->uses_lookup;
}

static int load_running(struct kernel *kernel)
{
    const struct kernel_table *table = &kernel->table;

    kernel->file = procfs_open(KALLSYMS_PATH);
    if (!kernel->file) {
        log_set_problem(kernel->log, "/proc/kallsyms cannot be read; it needs CONFIG_KALLSYMS");
        return 0;
    }
    if (start_lookups(kernel))
        return 0;
    kernel->is_from_cache = kernel_cache_load(&kernel->table);
    if (!kernel->is_from_cache) {
        int result = read_core_text(kernel);

        if (result <= 0)
            return result ? result : read_the_rest(kernel);
        kernel_cache_save(table);
    }
    kernel->text_start = table->symbols.items[0].address;
    kernel->text_end = table->symbols.items[table->symbols.count - 1].address;
    return 0;
}

/* A name such as __sched_text_start marks a place, and is no function's own. */
static bool is_marker(const char *name)
{
    return name[0] == '_' && (strstr(name, "text_start") || strstr(name, "text_end") ||
                              strcmp(name, "_stext") == 0 || strcmp(name, "_text") == 0);
}

/* Lower is better. */
static size_t alias_rank(const struct kernel *kernel, const struct kernel_symbol *symbol)
{
    if (symbol->name == KERNEL_NOT_CODE)
        return SIZE_MAX;

    const char *name = (const char *)kernel->table.names.bytes + symbol->name;
    return is_marker(name) ? SIZE_MAX - 1 : strspn(name, "_");
}

/* BPF programs are packed tightly and come and go, so the next symbol does not bound one. */
static bool is_within(const struct kernel *kernel, const struct kernel_symbol *symbol,
                      uint64_t address)
{
    const struct kernel_table *table = &kernel->table;

    if (symbol->owner && strcmp(kernel_part_name(kernel, symbol->owner), "[bpf]") == 0) {
        const char *name = (const char *)table->names.bytes + symbol->name;

        if (symbol->name != KERNEL_NOT_CODE && strncmp(name, "bpf_prog_", 9) == 0)
            return address - symbol->address < bpf_code_size(&kernel->programs, symbol->address);
    } else if (symbol + 1 < table->symbols.items + table->symbols.count &&
               symbol[1].owner == symbol->owner) {
        return true;
    }
    return address - symbol->address < LAST_SYMBOL_BYTES;
}

static const struct kernel_symbol *find_symbol(const struct kernel *kernel, uint64_t address)
{
    const struct kernel_symbol *all = kernel->table.symbols.items;
    address += kernel->shift;

    size_t low = vec_count_up_to(&kernel->table.symbols, address, address);
    if (!low)
        return NULL;

    const struct kernel_symbol *best = &all[low - 1];
    if (!is_within(kernel, best, address))
        return NULL;
    for (size_t i = low - 1; i-- && all[i].address == best->address;)
        if (alias_rank(kernel, &all[i]) < alias_rank(kernel, best))
            best = &all[i];
    return best->name == KERNEL_NOT_CODE ? NULL : best;
}

static const char *raw_name_at(struct kernel *kernel, uint64_t address)
{
    const struct kernel_symbol *symbol;

    if (kernel->uses_lookup)
        return kernel_lookup_name(&kernel->lookup, address).name;
    symbol = find_symbol(kernel, address);
    return symbol ? (const char *)kernel->table.names.bytes + symbol->name : NULL;
}

const char *kernel_function_name(struct kernel *kernel, uint64_t address)
{
    const char *name = raw_name_at(kernel, address);

    /*
     * A caller's address is its return address minus one. 32-bit ARM returns from system calls to
     * the first byte of a function, so there the byte before belongs to a marker.
     */
    if (name && is_marker(name))
        name = raw_name_at(kernel, address + 1);
    free(kernel->last_name);
    kernel->last_name = name ? demangle(name) : NULL;
    log_check(kernel->log, name && !kernel->last_name);
    return kernel->last_name;
}

static bool find_shift(struct kernel *kernel)
{
    vec_for_each(symbol, &kernel->table.symbols) {
        if (symbol->name != KERNEL_NOT_CODE &&
            strcmp((const char *)kernel->table.names.bytes + symbol->name,
                   kernel->recorded->anchor) == 0) {
            kernel->shift = symbol->address - kernel->recorded->anchor_address;
            return true;
        }
    }
    return false;
}

static void load_recorded(struct kernel *kernel)
{
    static const struct recorded_kernel unknown;
    const struct module_search *search = &kernel->locator->search;

    kernel->recorded = search->recorded_kernel ? search->recorded_kernel : &unknown;
    kernel->file = recorded_kernel_symbols(kernel->recorded, search);
    if (kernel->file && !log_check(kernel->log, read_the_rest(kernel)))
        return;
    if (kernel->log->problem || find_shift(kernel))
        return;
    kernel->table.symbols.count = 0;

    const char *id = kernel->recorded->anchor_address ? kernel->recorded->build_id : "";
    log_set_problem(kernel->log, "the recording is from another machine or an earlier boot; %s%s",
                    id[0] ? "pass report its vmlinux, or what 'perf archive' packs, with "
                            "--debug-dir: build id "
                          : "convert it there, with report -o FILE.pmcprof",
                    id);
}

struct kernel *kernel_new(const struct locator *locator, struct module_log *log)
{
    struct kernel *kernel = calloc(1, sizeof(*kernel));

    if (!kernel || names_add(&kernel->parts, KERNEL_CORE_NAME)) {
        kernel_free(kernel);
        return NULL;
    }
    kernel->locator = locator;
    kernel->log = log;
    if (locator->search.kernel_is_ours)
        log_check(log, load_running(kernel));
    else
        load_recorded(kernel);
    if (kernel->recorded)
        memcpy(kernel->build_id, kernel->recorded->build_id, sizeof(kernel->build_id));
    else
        running_kernel_build_id(kernel->build_id);
    return kernel;
}

/* Reads the rest of the table, or all of it again if BPF programs were loaded since. */
static int catch_up(struct kernel *kernel)
{
    uint32_t known = kernel->programs.newest_id;
    uint64_t now = monotonic_ns();
    uint64_t began = thread_cpu_ns();
    int result = bpf_programs_add_new(&kernel->programs);

    if (!result && !kernel->file && kernel->programs.newest_id != known &&
        (kernel->file = procfs_open(KALLSYMS_PATH)))
        kernel->table.symbols.count = kernel->table.names.size = 0;
    if (!result && kernel->file)
        result = read_the_rest(kernel);
    if (kernel->paid_at + SAVED_TIME < now)
        kernel->paid_at = now - SAVED_TIME;
    kernel->paid_at += TIME_PER_READ * (thread_cpu_ns() - began);
    kernel->next_check = kernel->paid_at > now ? kernel->paid_at : now;
    return result;
}

static uint32_t look_up_part(struct kernel *kernel, uint64_t address)
{
    uint32_t part = id_map_get(&kernel->part_by_address, address);

    if (part == NO_ID) {
        const char *module = kernel_lookup_name(&kernel->lookup, address).module;

        part = module ? part_named(kernel, module) : 0;
        log_check(kernel->log, id_map_put(&kernel->part_by_address, address, part));
    }
    return part;
}

uint32_t kernel_part_at(struct kernel *kernel, uint64_t address)
{
    if (kernel->uses_lookup)
        return look_up_part(kernel, address);
    if (address >= kernel->text_start && address < kernel->text_end)
        return 0;
    /* Thunks against speculation lie among the modules, in no symbol. They are not worth a read. */
    if (kernel->file && open_lookup(kernel) && !kernel_lookup_name(&kernel->lookup, address).name)
        return 0;
    if (kernel->file || (!kernel->recorded && kernel->locator->now > kernel->next_check))
        log_check(kernel->log, catch_up(kernel));

    const struct kernel_symbol *symbol = find_symbol(kernel, address);
    if (symbol)
        return symbol->owner;

    const char *name =
        kernel->recorded ? recorded_kernel_module_at(kernel->recorded, address) : NULL;
    return name ? part_named(kernel, name) : 0;
}

const char *kernel_part_name(const struct kernel *kernel, uint32_t part)
{
    return kernel->parts.list.items[part];
}

const char *kernel_build_id(const struct kernel *kernel)
{
    return kernel->build_id;
}

void kernel_free(struct kernel *kernel)
{
    if (!kernel)
        return;
    if (kernel->file)
        fclose(kernel->file);
    if (kernel->has_lookup)
        kernel_lookup_close(&kernel->lookup);
    id_map_free(&kernel->part_by_address);
    vec_free(&kernel->table.symbols);
    buffer_free(&kernel->table.names);
    names_free(&kernel->parts);
    vec_free(&kernel->programs.functions);
    free(kernel->last_name);
    free(kernel);
}
