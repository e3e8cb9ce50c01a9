/*
 * usage: x86_trace_check FILE < ADDRESSES
 * Reads "ADDRESS LENGTH" in hex for instructions of an x86 file that has CFI. Prints, as JSON, how
 * often the decoder finds that length, and how the rule derived from the code compares with CFI.
 */
#include <stdio.h>

#include "symbolize/module_set.h"
#include "symbolize/unwind/rules/cfi.h"
#include "symbolize/unwind/rules/file_rules.h"
#include "symbolize/x86/decode.h"

struct tally {
    unsigned long instructions, undecoded, wrong_lengths;
    unsigned long right, wrong, declined, other_base;
};

static void check_length(struct tally *tally, const struct site *site, unsigned long length)
{
    size_t size = 0;
    const uint8_t *code = module_bytes(site->module, site->address, &size);
    struct x86_instruction instruction;

    tally->instructions++;
    if (!x86_decode(code, size, module_arch(site->module) == ARCH_X86_64, &instruction))
        tally->undecoded++;
    else
        tally->wrong_lengths += instruction.length != length;
}

static void check_rule(struct tally *tally, const struct site *site, const struct rule *truth)
{
    struct rule rule = {0};

    if (!site->architecture->rule_without_cfi(site, &rule) ||
        rule.methods == STACK_BY_FRAME_POINTER)
        tally->declined++;
    else if (rule.cfa.base != truth->cfa.base)
        tally->other_base++;
    else if (rule.cfa.offset == truth->cfa.offset)
        tally->right++;
    else
        tally->wrong++;
}

int main(int argc, char **argv)
{
    struct module_set *set = module_set_new(&(struct module_search){.kernel_is_ours = true});
    struct site site = {0};
    struct cfi_tables tables = {0};
    struct expression_pool pool = {0};
    struct tally tally = {0};
    char line[64];

    if (set && argc == 2)
        site.module = module_set_get(set, &(struct module_request){.path = argv[1]});
    if (!site.module || !module_elf(site.module)) {
        fprintf(stderr, "usage: x86_trace_check FILE < ADDRESSES\n");
        module_set_free(set);
        return 2;
    }
    site.architecture = file_rules.architecture_of(module_arch(site.module));
    for (char *rest; fgets(line, sizeof(line), stdin);) {
        struct rule truth = {0};

        site.address = strtoull(line, &rest, 16);
        check_length(&tally, &site, strtoul(rest, NULL, 16));
        if (cfi_find_rule(&tables, &site, &pool, &truth) > 0 && truth.kind == RULE_STEP &&
            truth.cfa.kind == LOCATION_VALUE)
            check_rule(&tally, &site, &truth);
    }
    printf("{\"instructions\": %lu, \"undecoded\": %lu, \"wrong_lengths\": %lu, \"right\": %lu, "
           "\"wrong\": %lu, \"declined\": %lu, \"other_base\": %lu}\n",
           tally.instructions, tally.undecoded, tally.wrong_lengths, tally.right, tally.wrong,
           tally.declined, tally.other_base);
    cfi_tables_close(&tables);
    vec_free(&pool.operations);
    module_set_free(set);
    return 0;
}
