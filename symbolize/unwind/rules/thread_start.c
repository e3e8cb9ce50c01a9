#include "symbolize/unwind/rules/thread_start.h"

#include <string.h>

#include "symbolize/module.h"

/* Sizes of entry code where no symbol or decoder gives one. They are glibc's on ARM. */
#define PROGRAM_ENTRY_BYTES 52
#define LOADER_ENTRY_BYTES 112

/* An entry point alone does not tell: older linkers give one to every library. */
static bool is_dynamic_loader(const struct module *module)
{
    return module_symbol_value(module, "_rtld_global") ||
           module_symbol_value(module, "_dl_debug_addr");
}

static void find_entry(struct thread_start *start, const struct architecture *architecture,
                       struct module *module)
{
    bool is_program = module_kind(module) == MODULE_PROGRAM;
    GElf_Ehdr header;
    struct code_range symbol;

    if (!gelf_getehdr(module_elf(module), &header) || !header.e_entry ||
        (!is_program && !is_dynamic_loader(module)))
        return;
    start->entry = header.e_entry & ~(uint64_t)architecture->has_thumb_bit;
    if (architecture->entry_code_size)
        start->entry_size = architecture->entry_code_size(module, start->entry);
    else
        start->entry_size = is_program ? PROGRAM_ENTRY_BYTES : LOADER_ENTRY_BYTES;
    /* The loader's _start runs on into _dl_start_user, so only a program's symbol will do. */
    if (is_program && module_symbol_range(module, start->entry, &symbol))
        start->entry_size = symbol.end - start->entry;
}

bool thread_start_is_entry(struct thread_start *start, const struct site *site)
{
    if (!start->looked_for_entry)
        find_entry(start, site->architecture, site->module);
    start->looked_for_entry = true;
    return site->address - start->entry < start->entry_size;
}

static bool has_starting_name(const struct site *site)
{
    static const char *const names[] = {"__libc_start_call_main", "__libc_start_main",
                                        "libc_start_main_stage2", "start_thread"};
    const char *name = module_function_name(site->module, site->address);

    for (size_t i = 0; name && i < ARRAY_COUNT(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return false;
}

bool thread_start_calls_user_code(struct thread_start *start, const struct site *site)
{
    if (!start->looked_for_setjmp)
        start->setjmp_address = module_symbol_value(site->module, "_setjmp");
    start->looked_for_setjmp = true;
    if (!start->setjmp_address)
        return false;
    /* A stripped glibc lacks those names, but only these functions call _setjmp, then a pointer. */
    return has_starting_name(site) ||
           (module_kind(site->module) == MODULE_LIBRARY &&
            site->architecture->calls_pointer_after &&
            site->architecture->calls_pointer_after(site, start->setjmp_address));
}

bool thread_start_is_main(const struct site *site)
{
    const char *name = module_kind(site->module) == MODULE_PROGRAM
                           ? module_function_name(site->module, site->address)
                           : NULL;

    return name && strcmp(name, "main") == 0;
}
