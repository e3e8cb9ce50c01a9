/*
 * The kernel takes about 70 ms to print /proc/kallsyms. Its own text comes first, in order of
 * address, so the file is read only as far as the highest address that was asked about.
 */
#include "symbolize/kernel.h"

#include <stdio.h>

#include "internal/buffer.h"
#include "symbolize/module_private.h"
#include "symbolize/recorded_kernel.h"

/* The table has no sizes. The last symbol of a loadable module gets the benefit of this much. */
#define LAST_SYMBOL_BYTES 4096
#define NOT_CODE UINT32_MAX

struct kernel_symbol {
    uint64_t address;
    uint32_t name;  /* an offset in `names`, or NOT_CODE */
    uint32_t owner; /* a module's index */
};

struct kernel {
    struct module *core;
    FILE *table; /* NULL once it has been read */
    VEC(struct kernel_symbol) symbols;
    struct buffer names;
    bool in_core_text;             /* all that was read so far is sorted, and belongs to `core` */
    uint64_t text_start, text_end; /* of the core, as far as it was read */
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
    if (name[0] == '$' || (!is_code && owner == kernel->core))
        return 0;

    struct kernel_symbol symbol = {address, NOT_CODE, owner->index};
    if (is_code && !ends_text(name)) {
        symbol.name = (uint32_t)kernel->names.size;
        buffer_append(&kernel->names, name, strlen(name) + 1);
    }
    if (owner != kernel->core || address < kernel->text_end)
        kernel->in_core_text = false;
    if (kernel->in_core_text) {
        kernel->text_start = kernel->text_start ? kernel->text_start : address;
        kernel->text_end = address;
        kernel->in_core_text = symbol.name != NOT_CODE;
    }
    return kernel->names.failed ? -ENOMEM : vec_push(&kernel->symbols, symbol);
}

static bool is_in_core_text(const struct kernel *kernel, uint64_t address)
{
    return address >= kernel->text_start && address < kernel->text_end;
}

static int read_as_far_as(struct kernel *kernel, uint64_t address)
{
    char line[1024];

    while (fgets(line, sizeof(line), kernel->table)) {
        if (add_line(kernel, line))
            return -ENOMEM;
        if (kernel->in_core_text && is_in_core_text(kernel, address))
            return 0;
        /* Hidden addresses are all zero; only per-CPU variables truly are. */
        if (!kernel->symbols.count && strstr(line, " _stext\n"))
            break;
    }
    fclose(kernel->table);
    kernel->table = NULL;
    vec_sort(&kernel->symbols, compare_symbols);
    if (kernel->symbols.count)
        return 0;
    module_set_problem(kernel->core, "/proc/kallsyms hides its addresses from this user; record as "
                                     "root, with kernel.kptr_restrict below 2");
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
    if (symbol->name == NOT_CODE)
        return SIZE_MAX;

    const char *name = (const char *)kernel->names.bytes + symbol->name;
    return is_marker(name) ? SIZE_MAX - 1 : strspn(name, "_");
}

static const struct kernel_symbol *find_symbol(const struct kernel *kernel, uint64_t address)
{
    const struct kernel_symbol *all = kernel->symbols.items;
    address += kernel->shift;

    size_t low = vec_count_up_to(&kernel->symbols, address, address);
    if (!low)
        return NULL;

    const struct kernel_symbol *best = &all[low - 1];
    bool is_last = low == kernel->symbols.count || all[low].owner != best->owner;
    if (is_last && address - best->address >= LAST_SYMBOL_BYTES)
        return NULL;
    for (size_t i = low - 1; i-- && all[i].address == best->address;)
        if (alias_rank(kernel, &all[i]) < alias_rank(kernel, best))
            best = &all[i];
    return best->name == NOT_CODE ? NULL : best;
}

const char *kernel_symbol(const struct kernel *kernel, uint64_t address)
{
    const char *names = (const char *)kernel->names.bytes;
    const struct kernel_symbol *symbol = find_symbol(kernel, address);

    /* 32-bit ARM returns from system calls to a label's first byte, which no call precedes. */
    if (symbol && is_marker(names + symbol->name))
        symbol = find_symbol(kernel, address + 1);
    return symbol ? names + symbol->name : NULL;
}

static bool find_shift(struct kernel *kernel)
{
    vec_for_each(symbol, &kernel->symbols) {
        if (symbol->name != NOT_CODE && strcmp((const char *)kernel->names.bytes + symbol->name,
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
    kernel->in_core_text = false;
    kernel->table = recorded_kernel_symbols(kernel->recorded, search);
    if (kernel->table && !module_check(core, read_as_far_as(kernel, 0)))
        return;
    if (core->problem || find_shift(kernel))
        return;
    kernel->symbols.count = 0;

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
    kernel->in_core_text = true;
    if (!set->search.kernel_is_ours)
        load_recorded(kernel);
    else if (!(kernel->table = fopen("/proc/kallsyms", "re")))
        module_set_problem(core, "/proc/kallsyms cannot be read; it needs CONFIG_KALLSYMS");
    return kernel;
}

struct module *module_set_kernel(struct module_set *set, uint64_t address)
{
    struct kernel *kernel = set->kernel ? set->kernel : (set->kernel = kernel_new(set));

    if (!kernel)
        return NULL;
    if (is_in_core_text(kernel, address))
        return kernel->core;
    if (kernel->table && read_as_far_as(kernel, address))
        return NULL;

    const struct kernel_symbol *symbol = find_symbol(kernel, address);
    if (symbol)
        return set->modules.items[symbol->owner];

    const char *name =
        kernel->recorded ? recorded_kernel_module_at(kernel->recorded, address) : NULL;
    return name ? owner_named(kernel, name) : kernel->core;
}

void kernel_free(struct kernel *kernel)
{
    if (!kernel)
        return;
    if (kernel->table)
        fclose(kernel->table);
    vec_free(&kernel->symbols);
    buffer_free(&kernel->names);
    free(kernel);
}
