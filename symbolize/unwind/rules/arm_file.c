#include "symbolize/unwind/rules/arm_file.h"

#include <gelf.h>

#include "symbolize/unwind/arm/function.h"

/* The first segment of that type which holds `address`, or any address if that is NULL. */
static struct arm_span find_segment(struct module *module, uint32_t type, const uint64_t *address)
{
    Elf *elf = module_elf(module);
    const Elf32_Phdr *headers = elf && gelf_getclass(elf) == ELFCLASS32 ? elf32_getphdr(elf) : NULL;
    size_t count = 0;

    if (headers)
        elf_getphdrnum(elf, &count);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *bytes;
        Elf32_Phdr header;
        size_t size;

        memcpy(&header, &headers[i], sizeof(header)); /* a damaged file may misalign them */
        if (header.p_type != type || (address && *address - header.p_vaddr >= header.p_filesz))
            continue;
        bytes = module_bytes(module, header.p_vaddr, &size);
        if (!bytes || header.p_filesz > UINT32_MAX - header.p_vaddr)
            break;
        return (struct arm_span){bytes, header.p_vaddr,
                                 size < header.p_filesz ? size : header.p_filesz};
    }
    return (struct arm_span){0};
}

struct arm_span arm_segment_at(struct module *module, uint64_t address)
{
    return find_segment(module, PT_LOAD, &address);
}

static struct arm_search *search_of(struct module *module)
{
    return binary_code_analysis(module_binary(module), sizeof(struct arm_search));
}

bool arm_question_about(const struct site *site, struct arm_question *question)
{
    struct arm_span code = arm_segment_at(site->module, site->address);
    struct arm_site place = {site->address + site->is_caller + site->is_thumb, site->is_caller};
    struct arm_entry function = {0};
    struct code_range symbol;

    if (!code.size || !search_of(site->module))
        return false;
    if (module_symbol_range(site->module, site->address, &symbol))
        function = (struct arm_entry){.address = symbol.start | symbol.is_thumb, .end = symbol.end};
    *question = arm_question(search_of(site->module), code, place, function);
    return true;
}

uint64_t arm_function_holding(struct module *module, uint64_t address)
{
    struct arm_span code = arm_segment_at(module, address);

    return code.size && search_of(module) ? arm_function_start(search_of(module), &code, address)
                                          : address;
}

struct arm_ehabi arm_tables_of(struct module *module)
{
    struct arm_span index = find_segment(module, PT_ARM_EXIDX, NULL);

    return (struct arm_ehabi){index, arm_segment_at(module, index.start)};
}
