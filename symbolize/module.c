/* What a module is and holds. */
#include "symbolize/demangle.h"
#include "symbolize/kernel.h"
#include "symbolize/module_private.h"

void module_free(struct module *module)
{
    dwarf_end(module->frames);
    symbols_free(&module->symbols);
    image_free(module->debug);
    image_free(module->image);
    notices_free(&module->notices);
    free(module->last_name);
    free(module->problem);
    free(module->path);
    free(module);
}

uint32_t module_index(const struct module *module)
{
    return module->index;
}

enum module_kind module_kind(const struct module *module)
{
    return module->kind;
}

enum arch module_arch(const struct module *module)
{
    return module->image ? module->image->arch : ARCH_UNKNOWN;
}

const char *module_path(const struct module *module)
{
    return module->path;
}

const char *module_name(const struct module *module)
{
    const char *slash = strrchr(module->path, '/');

    return slash && slash[1] ? slash + 1 : module->path;
}

const char *module_build_id(const struct module *module)
{
    return module->image ? module->image->build_id : module->build_id;
}

uint64_t module_code_checksum(const struct module *module)
{
    return module->image && !module->image->build_id[0] ? image_code_checksum(module->image) : 0;
}

const char *module_problem(const struct module *module)
{
    return module->problem ? module->problem : "";
}

const struct notices *module_notices(const struct module *module)
{
    return &module->notices;
}

bool module_has_file_offsets(const struct module *module)
{
    return !module->image && (module->kind == MODULE_PROGRAM || module->kind == MODULE_LIBRARY);
}

uint64_t module_address(const struct module *module, uint64_t runtime_address, uint64_t file_offset)
{
    if (!module->image)
        return module_has_file_offsets(module) ? file_offset : runtime_address;
    vec_for_each(segment, &module->image->segments)
        if (file_offset - segment->offset < segment->size)
            return file_offset - segment->offset + segment->address;
    return file_offset;
}

Elf *module_elf(struct module *module)
{
    return module->image ? module->image->elf : NULL;
}

Elf *module_debug_elf(struct module *module)
{
    return module->debug ? module->debug->elf : NULL;
}

Dwarf *module_dwarf(struct module *module)
{
    GElf_Shdr header;

    if (!module->frames && module->image && image_section(module->image, ".debug_frame", &header))
        module->frames = dwarf_begin_elf(module->image->elf, DWARF_C_READ, NULL);
    return module->frames;
}

const uint8_t *module_bytes(struct module *module, uint64_t address, size_t *size)
{
    struct cursor bytes = {0};

    if (module->image)
        bytes = image_bytes_at(module->image, address);
    *size = bytes.left;
    return bytes.left ? bytes.at : NULL;
}

static const struct span *find_symbol(struct module *module, uint64_t address)
{
    if (!module->symbols_are_loaded && module->image) {
        module->symbols_are_loaded = true;
        if (!module_check(module,
                          symbols_add_elf(&module->symbols, module->image, SHT_SYMTAB) ||
                              symbols_add_elf(&module->symbols, module->image, SHT_DYNSYM) ||
                              symbols_sort(&module->symbols)))
            module->symbols.index.all.count = 0;
    }
    return symbols_find(&module->symbols, address);
}

bool module_symbol_range(struct module *module, uint64_t address, struct code_range *range)
{
    const struct span *span = find_symbol(module, address);

    if (span)
        *range = (struct code_range){span->start, span_end(span),
                                     module->symbols.all.items[span->id].is_thumb};
    return span;
}

bool module_function_range(struct module *module, uint64_t address, struct code_range *range)
{
    return module_symbol_range(module, address, range);
}

const char *module_function_name(struct module *module, uint64_t address)
{
    if (module->kind == MODULE_KERNEL) {
        const char *raw = kernel_symbol(module->set->kernel, address);

        free(module->last_name);
        return module->last_name = raw ? demangle(raw) : NULL;
    }

    const struct span *span = find_symbol(module, address);
    if (!span)
        return NULL;
    struct symbol *symbol = symbols_best_alias(&module->symbols, span, address);
    if (!symbol->name)
        module_check(module, symbols_demangle(&module->symbols, symbol));
    return symbol->name;
}
