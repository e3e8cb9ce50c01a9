#include "symbolize/binary_names.h"

#include "notice/names.h"
#include "symbolize/elf/unwind_ranges.h"
#include "symbolize/names/stubs.h"

static bool has_section(const struct image *image, const char *name)
{
    GElf_Shdr header;

    return image && image_section(image, name, &header);
}

static const struct spans *unwind_ranges(struct binary *binary)
{
    if (!binary->ranges_are_loaded && binary->image &&
        !log_check(&binary->log, unwind_ranges_load(&binary->ranges, binary->image)))
        spans_free(&binary->ranges);
    binary->ranges_are_loaded = true;
    return &binary->ranges;
}

static int add_mini_symbols(struct binary *binary)
{
    int result = binary->mini ? 0 : debug_open_mini(binary->image, &binary->mini);

    if (result == -ENOTSUP)
        log_notice(&binary->log, NOTICE(notice_mini_debug_unread, .subject = binary->log.name));
    if (!result)
        return symbols_add_elf(&binary->symbols, binary->mini, SHT_SYMTAB);
    return result == -ENOMEM ? result : 0;
}

static int add_symbols(struct binary *binary)
{
    struct symbols *symbols = &binary->symbols;
    const struct image *image = binary->image;
    const struct image *any = image ? image : binary->debug;

    symbols->is_go = has_section(any, ".note.go.buildid") || has_section(any, ".go.buildinfo");
    symbols->is_vdso = strcmp(binary->path, "[vdso]") == 0;
    if (binary->debug && symbols_add_elf(symbols, binary->debug, SHT_SYMTAB))
        return -ENOMEM;
    if (!image)
        return symbols_sort(symbols);
    if (symbols_add_elf(symbols, image, SHT_SYMTAB))
        return -ENOMEM;
    if (!symbols->all.count &&
        (add_mini_symbols(binary) || (symbols->is_go && symbols_add_go(symbols, image))))
        return -ENOMEM;
    if (symbols_add_elf(symbols, image, SHT_DYNSYM) || symbols_sort(symbols))
        return -ENOMEM;
    return symbols->is_vdso ? stubs_follow_jumps(symbols, image, unwind_ranges(binary)) : 0;
}

const struct span *binary_symbol_at(struct binary *binary, uint64_t address)
{
    if (!binary->symbols_are_loaded) {
        binary->symbols_are_loaded = true;
        if (!log_check(&binary->log, add_symbols(binary)) || !binary_is_intact(binary))
            symbols_free(&binary->symbols);
    }
    return symbols_find(&binary->symbols, address);
}

static bool is_in_plt(struct binary *binary, uint64_t address)
{
    if (!binary->stub_tables_are_loaded && binary->image &&
        !log_check(&binary->log, stubs_find_tables(&binary->stub_tables, binary->image)))
        spans_free(&binary->stub_tables);
    binary->stub_tables_are_loaded = true;
    return spans_find(&binary->stub_tables, address);
}

const struct span *binary_stub_at(struct binary *binary, uint64_t address)
{
    if (!binary->stubs_are_loaded && is_in_plt(binary, address)) {
        binary->stubs_are_loaded = true;
        if (!log_check(&binary->log,
                       stubs_load_plt(&binary->stubs, binary->image, &binary->symbols)))
            symbols_free(&binary->stubs);
    }
    return symbols_find(&binary->stubs, address);
}

const struct span *binary_unwind_range_at(struct binary *binary, uint64_t address)
{
    return spans_find(unwind_ranges(binary), address);
}

static const char *name_of(struct binary *binary, struct symbols *table, const struct span *span,
                           uint64_t address)
{
    struct symbol *found = &table->all.items[span->id];

    if (found->name)
        return found->name;
    if (!log_check(&binary->log, symbols_name(table, span, address)) || !binary_is_intact(binary)) {
        free(found->name);
        found->name = NULL;
    }
    return found->name;
}

const char *binary_function_name(struct binary *binary, uint64_t address)
{
    const struct span *span = binary_symbol_at(binary, address);
    if (span)
        return name_of(binary, &binary->symbols, span, address);
    span = binary_stub_at(binary, address);
    if (span)
        return name_of(binary, &binary->stubs, span, address);
    /* What is left of a PLT leads to the dynamic linker. */
    return is_in_plt(binary, address) ? "[plt]" : NULL;
}
