/*
 * /proc/kallsyms starts with the kernel's own text, in order of address, which may come from the
 * cache instead. The rest is read only when an address lies outside that text.
 */
#include "symbolize/kernel/kernel.h"

#include <stdio.h>

#include "symbolize/kernel/kernel_cache.h"
#include "symbolize/kernel/recorded_kernel.h"
#include "symbolize/module_private.h"

/* The table has no sizes. The last symbol of a loadable module gets the benefit of this much. */
#define LAST_SYMBOL_BYTES 4096

struct kernel {
    struct module *core;
    FILE *file; /* NULL once it has been read */
    struct kernel_table table;
    bool is_hidden;
    bool is_from_cache;                     /* and `file` is still at its start */
    uint64_t text_start, text_end;          /* of the running kernel's core; 0 when unknown */
    const struct recorded_kernel *recorded; /* NULL for the running kernel */
    uint64_t shift;                         /* from a recorded address to the table's */
};

static int compare_symbols(const void *left, const void *right)
{
    const struct kernel_symbol *a = left;
    const struct kernel_symbol *b = right;

    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->name, b->name);
}

static struct module *owner_named(struct kernel *kernel, const char *name)
{
    struct module_set *set = kernel->core->set;

    for (size_t i = set->modules.count; i-- > kernel->core->index;)
        if (set->modules.items[i]->kind == MODULE_KERNEL &&
            strcmp(set->modules.items[i]->path, name) == 0)
            return set->modules.items[i];
    return module_set_add(set, name, MODULE_KERNEL);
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

/* A line is "ADDRESS TYPE NAME", then a tab and "[MODULE]" unless it is the core's. */
static int add_line(struct kernel *kernel, char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);

    if (!address || strnlen(rest, 4) < 4)
        return 0;
    bool is_code = strchr("tTwW", rest[1]);
    rest += 3;
    const char *name = strsep(&rest, "\t\n");
    bool in_module = rest && rest[0] == '[';
    /* Loadable modules lay elsewhere in a recorded kernel, and may have been other builds. */
    if (in_module && kernel->recorded)
        return 0;
    struct module *owner = in_module ? owner_named(kernel, strsep(&rest, "\n")) : kernel->core;
    if (!owner)
        return -ENOMEM;
    if (name[0] == '$' || is_padding(name) || (!is_code && owner == kernel->core))
        return 0;

    struct kernel_symbol symbol = {address, KERNEL_NOT_CODE, owner->index - kernel->core->index};
    if (is_code && !ends_text(name)) {
        symbol.name = (uint32_t)kernel->table.names.size;
        buffer_append(&kernel->table.names, name, strlen(name) + 1);
    }
    return kernel->table.names.failed ? -ENOMEM : vec_push(&kernel->table.symbols, symbol);
}

/* Returns 1 for a line, 0 at the end, or -ENOMEM. */
static int read_line(struct kernel *kernel)
{
    char line[1024];

    if (kernel->is_hidden || !fgets(line, sizeof(line), kernel->file))
        return 0;
    if (add_line(kernel, line))
        return -ENOMEM;
    /* Hidden addresses are all zero; only per-CPU variables truly are. */
    kernel->is_hidden = !kernel->table.symbols.count && strstr(line, " _stext\n");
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
        module_set_problem(kernel->core, "/proc/kallsyms hides its addresses from this user; "
                                         "record as root, with kernel.kptr_restrict below 2");
    return result;
}

/* Returns 1 at the end of the core's text, 0 when the file does not start with it, or -ENOMEM. */
static int read_core_text(struct kernel *kernel)
{
    int result;

    while ((result = read_line(kernel)) > 0) {
        size_t count = kernel->table.symbols.count;
        const struct kernel_symbol *last = count ? &kernel->table.symbols.items[count - 1] : NULL;

        if (last && (last->owner || (count > 1 && last->address < last[-1].address)))
            return 0;
        if (last && last->name == KERNEL_NOT_CODE)
            break;
    }
    return result;
}

static int load_running(struct kernel *kernel)
{
    const struct kernel_table *table = &kernel->table;

    kernel->file = fopen("/proc/kallsyms", "re");
    if (!kernel->file) {
        module_set_problem(kernel->core, "/proc/kallsyms cannot be read; it needs CONFIG_KALLSYMS");
        return 0;
    }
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

static const struct kernel_symbol *find_symbol(const struct kernel *kernel, uint64_t address)
{
    const struct kernel_symbol *all = kernel->table.symbols.items;
    address += kernel->shift;

    size_t low = vec_count_up_to(&kernel->table.symbols, address, address);
    if (!low)
        return NULL;

    const struct kernel_symbol *best = &all[low - 1];
    bool is_last = low == kernel->table.symbols.count || all[low].owner != best->owner;
    if (is_last && address - best->address >= LAST_SYMBOL_BYTES)
        return NULL;
    for (size_t i = low - 1; i-- && all[i].address == best->address;)
        if (alias_rank(kernel, &all[i]) < alias_rank(kernel, best))
            best = &all[i];
    return best->name == KERNEL_NOT_CODE ? NULL : best;
}

const char *kernel_symbol(const struct kernel *kernel, uint64_t address)
{
    const char *names = (const char *)kernel->table.names.bytes;
    const struct kernel_symbol *symbol = find_symbol(kernel, address);

    /* 32-bit ARM returns from system calls to a label's first byte, which no call precedes. */
    if (symbol && is_marker(names + symbol->name))
        symbol = find_symbol(kernel, address + 1);
    return symbol ? names + symbol->name : NULL;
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
    struct module *core = kernel->core;
    const struct module_search *search = &core->set->search;

    kernel->recorded = search->recorded_kernel ? search->recorded_kernel : &unknown;
    kernel->file = recorded_kernel_symbols(kernel->recorded, search);
    if (kernel->file && !module_check(core, read_the_rest(kernel)))
        return;
    if (core->problem || find_shift(kernel))
        return;
    kernel->table.symbols.count = 0;

    const char *id = kernel->recorded->anchor_address ? kernel->recorded->build_id : "";
    module_set_problem(core, "the recording is from another machine or an earlier boot; %s%s",
                       id[0] ? "pass report its vmlinux, or what 'perf archive' packs, with "
                               "--debug-dir: build id "
                             : "convert it there, with report -o FILE.pmcprof",
                       id);
}

static struct kernel *kernel_new(struct module_set *set)
{
    struct module *core = module_set_add(set, "[kernel]", MODULE_KERNEL);
    struct kernel *kernel = core ? calloc(1, sizeof(*kernel)) : NULL;

    if (!kernel)
        return NULL;
    kernel->core = core;
    if (set->search.kernel_is_ours)
        module_check(core, load_running(kernel));
    else
        load_recorded(kernel);
    return kernel;
}

struct module *module_set_kernel(struct module_set *set, uint64_t address)
{
    struct kernel *kernel = set->kernel ? set->kernel : (set->kernel = kernel_new(set));

    if (!kernel)
        return NULL;
    if (address >= kernel->text_start && address < kernel->text_end)
        return kernel->core;
    if (kernel->file && read_the_rest(kernel))
        return NULL;

    const struct kernel_symbol *symbol = find_symbol(kernel, address);
    if (symbol)
        return set->modules.items[kernel->core->index + symbol->owner];

    const char *name =
        kernel->recorded ? recorded_kernel_module_at(kernel->recorded, address) : NULL;
    return name ? owner_named(kernel, name) : kernel->core;
}

void kernel_free(struct kernel *kernel)
{
    if (!kernel)
        return;
    if (kernel->file)
        fclose(kernel->file);
    vec_free(&kernel->table.symbols);
    buffer_free(&kernel->table.names);
    free(kernel);
}
