#include "profiler/resolve/stack_cache.h"
#include "tests/unit/unit.h"

#define MAX_DEPTH 24
#define STACKS 20000
#define STACKS_AN_EPOCH 7000

/* Keeps a random outer part of the stack that ends at `outermost`, and returns the new depth. */
static size_t vary(struct frame *outermost, size_t depth, struct module *const *modules,
                   uint64_t *seed)
{
    size_t kept = (size_t)(test_random(seed) % (depth + 1));

    depth = 1 + (size_t)(test_random(seed) % MAX_DEPTH);
    /* The cache places a frame by addresses alone, so two modules with the same ones collide. */
    for (size_t i = kept; i < depth; i++)
        *(outermost - i) = (struct frame){modules[test_random(seed) >> 63], test_random(seed) % 3};
    return depth;
}

TEST(a_cached_stack_is_the_one_that_the_catalog_gives)
{
    struct module_set *set = module_set_new(&(struct module_search){0});
    struct module *const modules[] = {
        module_set_get(set, &(struct module_request){.path = "/absent/one"}),
        module_set_get(set, &(struct module_request){.path = "/absent/two"})};
    struct catalog *catalog = catalog_new();
    struct namer *namer = namer_new(catalog, set);
    struct stack_cache cache = {0};
    struct frame frames[MAX_DEPTH], *outermost = &frames[MAX_DEPTH - 1];
    uint64_t seed = 19;
    size_t depth = 0;

    for (int i = 1; i <= STACKS; i++) {
        depth = vary(outermost, depth, modules, &seed);
        if (i % STACKS_AN_EPOCH == 0)
            catalog_start_stack_epoch(catalog);

        uint32_t node = stack_cache_enter(&cache, catalog, namer, NULL,
                                          (struct frame_run){outermost + 1 - depth, depth});
        uint32_t expected = NO_ID;
        for (size_t at = MAX_DEPTH; at-- > MAX_DEPTH - depth;)
            expected = catalog_stack(catalog, expected,
                                     namer_locate(namer, frames[at].module, frames[at].address));
        assert_int_not_equal(node, NO_ID);
        assert_int_equal(node, expected);
    }
    stack_cache_free(&cache);
    namer_free(namer);
    catalog_free(catalog);
    module_set_free(set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cached_stack_is_the_one_that_the_catalog_gives),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
