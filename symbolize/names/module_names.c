/* Decides which function an address belongs to, from the best source that a module has. */
#include "notice/names.h"
#include "symbolize/elf/stubs.h"
#include "symbolize/elf/unwind_ranges.h"
#include "symbolize/kernel/kernel.h"
#include "symbolize/module_private.h"
#include "symbolize/names/demangle.h"
#include "symbolize/unwind/rules/arm_file.h"

#define FIRST_ARM_PROBE 64

static bool has_section(const struct image *image, const char *name)
{
    GElf_Shdr header;

    return image && image_section(image, name, &header);
}

static const struct spans *unwind_ranges(struct module *module)
{
    if (!module->ranges_are_loaded && module->image &&
        !module_check(module, unwind_ranges_load(&module->ranges, module->image)))
        spans_free(&module->ranges);
    module->ranges_are_loaded = true;
    return &module->ranges;
}

static int add_mini_symbols(struct module *module)
{
    int result = module->mini ? 0 : debug_open_mini(module->image, &module->mini);

    if (result == -ENOTSUP)
        module_notice(module, NOTICE(notice_mini_debug_unread, .subject = module_name(module)));
    if (!result)
        return symbols_add_elf(&module->symbols, module->mini, SHT_SYMTAB);
    return result == -ENOMEM ? result : 0;
}

static int add_symbols(struct module *module)
{
    struct symbols *symbols = &module->symbols;
    const struct image *image = module->image;
    const struct image *any = image ? image : module->debug;

    symbols->is_go = has_section(any, ".note.go.buildid") || has_section(any, ".go.buildinfo");
    symbols->is_vdso = strcmp(module->path, "[vdso]") == 0;
    if (module->debug && symbols_add_elf(symbols, module->debug, SHT_SYMTAB))
        return -ENOMEM;
    if (!image)
        return symbols_sort(symbols);
    if (symbols_add_elf(symbols, image, SHT_SYMTAB))
        return -ENOMEM;
    if (!symbols->all.count &&
        (add_mini_symbols(module) || (symbols->is_go && symbols_add_go(symbols, image))))
        return -ENOMEM;
    if (symbols_add_elf(symbols, image, SHT_DYNSYM) || symbols_sort(symbols))
        return -ENOMEM;
    return symbols->is_vdso ? stubs_follow_jumps(symbols, image, unwind_ranges(module)) : 0;
}

static const struct span *find_symbol(struct module *module, uint64_t address)
{
    if (!module->symbols_are_loaded) {
        module->symbols_are_loaded = true;
        module_seek_debug_files(module, -1);
        if (!module_check(module, add_symbols(module)) || !module_is_intact(module))
            symbols_free(&module->symbols);
    }
    return symbols_find(&module->symbols, address);
}

static bool is_in_plt(struct module *module, uint64_t address)
{
    if (!module->stub_tables_are_loaded && module->image &&
        !module_check(module, stubs_find_tables(&module->stub_tables, module->image)))
        spans_free(&module->stub_tables);
    module->stub_tables_are_loaded = true;
    return spans_find(&module->stub_tables, address);
}

/* Call it after find_symbol. */
static const struct span *find_stub(struct module *module, uint64_t address)
{
    if (!module->stubs_are_loaded && is_in_plt(module, address)) {
        module->stubs_are_loaded = true;
        if (!module_check(module, stubs_load_plt(&module->stubs, module->image, &module->symbols)))
            symbols_free(&module->stubs);
    }
    return symbols_find(&module->stubs, address);
}

bool module_symbol_range(struct module *module, uint64_t address, struct code_range *range)
{
    const struct span *span = find_symbol(module, address);

    if (span)
        *range = (struct code_range){span->start, span_end(span),
                                     module->symbols.all.items[span->id].is_thumb};
    return span;
}

/* .ARM.exidx lumps functions together, so there the instructions decide. */
static uint64_t guess_arm_start(struct module *module, uint64_t address)
{
    uint64_t start = arm_function_holding(module, address);
    uint64_t after_symbols = spans_reach(&module->symbols.index, address);
    GElf_Shdr section;
    const char *name;

    start = start > after_symbols ? start : after_symbols;
    for (Elf_Scn *at = NULL; (at = image_next_section(module->image, at, &section, &name));)
        if (section.sh_addr > start && section.sh_addr <= address)
            start = section.sh_addr;
    return start < address ? start : address;
}

/* Jumps ahead into some later function, then goes back from start to start. */
static uint64_t guess_arm_end(struct module *module, uint64_t address, uint64_t limit)
{
    uint64_t end = address;

    for (uint64_t ahead = FIRST_ARM_PROBE; end <= address; ahead *= 2)
        end = address + ahead < limit
                  ? arm_function_holding(module, (address + ahead) & ~UINT64_C(3))
                  : limit;
    for (uint64_t before;
         (before = arm_function_holding(module, (end - 1) & ~UINT64_C(3))) > address &&
         before < end;)
        end = before;
    return end;
}

static bool needs_arm_guess(struct module *module, uint64_t address)
{
    if (module_arch(module) != ARCH_ARM || find_symbol(module, address) ||
        find_stub(module, address) || module->has_changed)
        return false;

    struct arm_span code = arm_segment_at(module, address);
    return address >= code.start && address - code.start < code.size;
}

bool module_function_range(struct module *module, uint64_t address, struct code_range *range)
{
    if (module_symbol_range(module, address, range))
        return true;
    if (needs_arm_guess(module, address)) {
        struct arm_span code = arm_segment_at(module, address);

        range->start = guess_arm_start(module, address);
        range->end = guess_arm_end(module, address, (uint64_t)code.start + code.size);
        range->is_thumb = arm_instruction_set_evidence(&code, (uint32_t)range->start) <= 0;
        return true;
    }

    const struct span *span = find_stub(module, address);
    if (!span)
        span = spans_find(unwind_ranges(module), address);
    if (!span || module->has_changed)
        return false;
    *range = (struct code_range){.start = span->start, .end = span_end(span)};
    return true;
}

uint64_t module_function_start(struct module *module, uint64_t address)
{
    struct code_range range;

    if (needs_arm_guess(module, address))
        return guess_arm_start(module, address);
    return module_function_range(module, address, &range) ? range.start : address;
}

static const char *name_of(struct module *module, struct symbols *table, const struct span *span,
                           uint64_t address)
{
    struct symbol *found = &table->all.items[span->id];

    if (found->name)
        return found->name;
    if (!module_check(module, symbols_name(table, span, address)) || !module_is_intact(module)) {
        free(found->name);
        found->name = NULL;
    }
    return found->name;
}

static const char *kernel_name(struct module *module, uint64_t address)
{
    const char *raw = kernel_symbol(module->set->kernel, address);

    free(module->last_name);
    module->last_name = raw ? demangle(raw) : NULL;
    module_check(module, raw && !module->last_name);
    return module->last_name;
}

const char *module_function_name(struct module *module, uint64_t address)
{
    if (module->kind == MODULE_KERNEL)
        return kernel_name(module, address);
    if (module->jit)
        return jit_name(module->jit, address);

    const struct span *span = find_symbol(module, address);
    if (span)
        return name_of(module, &module->symbols, span, address);
    span = find_stub(module, address);
    if (span)
        return name_of(module, &module->stubs, span, address);
    /* What is left of a PLT leads to the dynamic linker. */
    return is_in_plt(module, address) ? "[plt]" : NULL;
}

void module_finish_names(struct module *module, struct progress *progress)
{
    if (module->jit)
        jit_finish(module->jit);
    else if (module->set->search.use_debuginfod)
        module_fetch_debug_files(module, progress);
}
