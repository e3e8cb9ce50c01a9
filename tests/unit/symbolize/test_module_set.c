#include "symbolize/module_set.h"
#include "tests/unit/unit.h"

static struct module *get(struct module_set *set, const char *path)
{
    struct module *module = module_set_get(set, &(struct module_request){.path = path});

    assert_non_null(module);
    assert_non_null(module_elf(module));
    return module;
}

TEST(two_paths_share_a_binary_that_outlives_either)
{
    struct module_set *set = module_set_new(&(struct module_search){.kernel_is_ours = true});
    struct module *first = get(set, "/bin/sh");
    struct module *second = get(set, "/bin/../bin/sh");
    uint32_t index = module_index(first);

    assert_ptr_not_equal(first, second);
    assert_ptr_equal(module_binary(first), module_binary(second));
    assert_int_equal(module_binary(second)->users, 2);

    module_set_evict(set, first);
    assert_int_equal(module_binary(second)->users, 1);
    module_set_evict(set, second);
    first = get(set, "/bin/sh");
    assert_int_equal(module_index(first), index); /* so that tables by index stay small */
    assert_int_equal(module_binary(first)->users, 1);
    module_set_free(set);
}

TEST(opening_a_file_installs_no_signal_handler)
{
    struct module_set *set = module_set_new(&(struct module_search){.kernel_is_ours = true});
    struct sigaction action;

    signal(SIGBUS, SIG_DFL);
    get(set, "/bin/sh");
    sigaction(SIGBUS, NULL, &action);
    assert_true(action.sa_handler == SIG_DFL);
    module_set_free(set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opening_a_file_installs_no_signal_handler),
        cmocka_unit_test(two_paths_share_a_binary_that_outlives_either),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
