/*
 * usage: unwind_snapshots PROGRAM < SNAPSHOTS
 * Unwinds what workloads/snapshots.c wrote, as a static AArch64 program, into folded stacks.
 */
#include <stdio.h>

#include "symbolize/module_set.h"
#include "symbolize/unwind/rules/file_rules.h"
#include "symbolize/unwind/unwinder.h"

#define REGISTERS 33

static void print_stack(const struct unwind_result *result)
{
    printf("snapshots%s", result->end == STACK_WHOLE ? "" : ";[truncated]");
    for (size_t i = result->count; i--;) {
        const struct frame *frame = &result->frames[i];
        const char *name =
            frame->module ? module_function_name(frame->module, frame->address) : NULL;

        printf(";%s", name ? name : "?");
    }
    printf(" 1\n");
}

static int unwind_all(struct unwinder *unwinder, const struct address_space *space)
{
    static uint8_t stack[1 << 16];
    uint64_t words[REGISTERS + 1];
    struct unwind_input input = {.space = space,
                                 .kernel_arch = ARCH_AARCH64,
                                 .registers = (const uint8_t *)words,
                                 .register_mask = (UINT64_C(1) << REGISTERS) - 1,
                                 .stack = stack};
    struct unwind_result result;

    while (fread(words, sizeof(words), 1, stdin) == 1) {
        input.stack_size = (size_t)words[REGISTERS];
        if (input.stack_size > sizeof(stack) || fread(stack, input.stack_size, 1, stdin) != 1 ||
            unwind(unwinder, &input, &result))
            return 1;
        print_stack(&result);
    }
    return 0;
}

int main(int argc, char **argv)
{
    struct module_set *set = module_set_new(&(struct module_search){.kernel_is_ours = true});
    struct unwinder *unwinder = unwinder_new(&file_rules);
    struct address_space space = {0};
    struct module *module = NULL;
    GElf_Phdr code;
    int status = 2;

    if (set && unwinder && argc == 2)
        module = module_set_get(set, &(struct module_request){.path = argv[1]});
    if (module && gelf_getphdr(module_elf(module), 0, &code) &&
        !address_space_map(&space, &(struct mapping){code.p_vaddr, code.p_vaddr + code.p_filesz,
                                                     code.p_offset, module}))
        status = unwind_all(unwinder, &space);
    unwinder_free(unwinder);
    address_space_free(&space);
    module_set_free(set);
    return status;
}
