/* The rows that cfi.c remembers, against libdw's answer for each address of this very program. */
#include "symbolize/module_set.h"
#include "symbolize/unwind/rules/cfi.h"
#include "symbolize/unwind/rules/file_rules.h"
#include "tests/unit/unit.h"

#define TESTED_BYTES 40000
#define QUESTIONS 40000

TEST(a_remembered_row_gives_the_rule_that_libdw_does)
{
    struct module_set *set = module_set_new(&(struct module_search){.kernel_is_ours = true});
    char *path = realpath("/proc/self/exe", NULL);
    struct module *module = module_set_get(set, &(struct module_request){.path = path});
    struct site site = {.architecture = file_rules.architecture_of(ARCH_HOST), .module = module};
    struct cfi_tables remembering = {0}, forgetful = {0};
    struct expression_pool pool = {0};
    uint64_t seed = 19;
    size_t covered = 0;
    GElf_Shdr text;

    assert_true(module_section(module, ".text", &text));
    for (int i = 0; i < QUESTIONS; i++) {
        struct rule ours = {0}, expected = {0};

        site.address = text.sh_addr + test_random(&seed) % TESTED_BYTES;
        forgetful.rows.count = pool.operations.count = 0;

        int found = cfi_find_rule(&forgetful, &site, &pool, &expected);
        pool.operations.count = 0;
        assert_int_equal(cfi_find_rule(&remembering, &site, &pool, &ours), found);
        assert_memory_equal(&ours, &expected, sizeof(ours));
        covered += found > 0;
    }
    /* 32-bit ARM describes C code in .debug_frame alone. */
    if (ARCH_HOST != ARCH_ARM) {
        assert_true(covered > QUESTIONS / 2);
        assert_in_range(remembering.rows.count, 1, covered / 4);
    }
    cfi_tables_close(&remembering);
    cfi_tables_close(&forgetful);
    vec_free(&pool.operations);
    module_set_free(set);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_remembered_row_gives_the_rule_that_libdw_does),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
