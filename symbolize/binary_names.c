#include "symbolize/binary_names.h"

#include "notice/names.h"
#include "symbolize/elf/unwind_ranges.h"
#include "symbolize/names/labels.h"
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

static int add_labels(struct binary *binary)
{
    label_list labels = {0};
    int result = binary->debug ? labels_read_elf(&labels, binary->debug, SHT_SYMTAB) : 0;

    if (!result)
        result = labels_read_elf(&labels, binary->image, SHT_SYMTAB);
    if (!result)
        result = labels_read_elf(&labels, binary->image, SHT_DYNSYM);
    if (!result && labels.count)
        result = labels_measure(&binary->labels, &labels, binary->image, &binary->symbols,
                                unwind_ranges(binary));
    vec_free(&labels);
    return result;
}

const struct span *binary_label_at(struct binary *binary, uint64_t address)
{
    if (!binary->labels_are_loaded && binary->image) {
        binary->labels_are_loaded = true;
        if (!log_check(&binary->log, add_labels(binary)) || !binary_is_intact(binary))
            symbols_free(&binary->labels);
    }
    return symbols_find(&binary->labels, address);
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

/* Stripping removes the symbol of the code that signal handlers return to, but its bytes are known.
 */
static const char *signal_trampoline_name(struct binary *binary, uint64_t address)
{
    static const struct {
        enum arch arch;
        char code[10];
        uint8_t size, last_instruction;
        const char *name;
    } trampolines[] = {
        /* Each sets the number of sigreturn or rt_sigreturn, and makes the system call. */
        {ARCH_X86_64, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9, 7, "__restore_rt"},
        {ARCH_X86_64, "\xb8\x0f\0\0\0\x0f\x05", 7, 5, "__restore_rt"},
        {ARCH_ARM, "\x4f\xf0\x77\x07\0\xdf", 6, 4, "__default_sa_restorer"},
        {ARCH_ARM, "\x4f\xf0\xad\x07\0\xdf", 6, 4, "__default_rt_sa_restorer"},
        {ARCH_ARM, "\x77\x70\xa0\xe3\0\0\0\xef", 8, 4, "__default_sa_restorer"},
        {ARCH_ARM, "\xad\x70\xa0\xe3\0\0\0\xef", 8, 4, "__default_rt_sa_restorer"},
    };
    const size_t longest = 9;
    struct cursor code =
        binary->image ? image_bytes_at(binary->image, address - longest) : (struct cursor){0};

    for (size_t i = 0; code.left > longest && i < ARRAY_COUNT(trampolines); i++) {
        /* A sample inside the system call has the address that follows it. */
        const uint8_t offsets[] = {0, trampolines[i].last_instruction, trampolines[i].size};

        for (size_t j = 0; trampolines[i].arch == binary->image->arch && j < sizeof(offsets); j++) {
            size_t start = longest - offsets[j];

            if (code.left - start >= trampolines[i].size &&
                code.at[start] == (uint8_t)trampolines[i].code[0] &&
                memcmp(code.at + start, trampolines[i].code, trampolines[i].size) == 0)
                return binary_is_intact(binary) ? trampolines[i].name : NULL;
        }
    }
    return NULL;
}

const char *binary_function_name(struct binary *binary, uint64_t address)
{
    const struct span *symbol = binary_symbol_at(binary, address);
    const struct span *stub = binary_stub_at(binary, address);

    /* A stub comes first, since mold gives it a symbol of its own spelling. */
    if (stub)
        return name_of(binary, &binary->stubs, stub, address);
    if (symbol)
        return name_of(binary, &binary->symbols, symbol, address);
    /* What is left of a PLT is shared by its stubs, and mostly leads to the dynamic linker. */
    if (is_in_plt(binary, address))
        return "[plt]";

    const struct span *label = binary_label_at(binary, address);
    return label ? name_of(binary, &binary->labels, label, address)
                 : signal_trampoline_name(binary, address);
}
