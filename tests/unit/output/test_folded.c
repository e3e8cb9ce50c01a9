/* Seeded random profiles, whose names are chosen to collide and to sort awkwardly. */
#include "profiler/output/output.h"
#include "tests/unit/scene.h"

#define PROFILES 200

static const char *const names[] = {"a",  "a b", "a;b", "a:b",   "a\nb", "a 1",
                                    "a!", "a<",  "ab",  "a\xff", "é",    "[truncated]"};

static uint64_t fill_at_random(struct scene *scene, uint64_t *seed)
{
    uint32_t stacks = 1 + (uint32_t)(test_random(seed) % 150);
    uint64_t total = 0;

    for (uint32_t i = 0; i < stacks; i++) {
        uint32_t parent = (uint32_t)(test_random(seed) % (i + 1));

        scene_call(scene, parent == i ? NO_ID : parent,
                   names[test_random(seed) % ARRAY_COUNT(names)]);
    }
    for (int i = 0; i < 300; i++) {
        struct sample sample = {.stack = (uint32_t)(test_random(seed) % stacks)};

        sample.period = test_random(seed) >> 20;
        sample.end = (uint8_t)(test_random(seed) % STACK_END_COUNT);
        scene_sample(scene, sample);
        total += sample.period;
    }
    return total;
}

/* Checks that the lines ascend and that no stack comes twice. Returns the sum of their weights. */
static uint64_t check_lines(char *text)
{
    struct catalog *seen = catalog_new();
    struct buffer previous = {0};
    uint64_t sum = 0;

    for (char *line; (line = strsep(&text, "\n")) && *line;) {
        size_t known = seen->strings.count;
        char *space = strrchr(line, ' ');

        assert_true(strcmp(buffer_text(&previous), line) < 0);
        previous.size = 0;
        buffer_append_text(&previous, line);
        sum += strtoull(space + 1, NULL, 10);
        *space = 0;
        assert_int_equal(catalog_string(seen, line), known);
    }
    buffer_free(&previous);
    catalog_free(seen);
    return sum;
}

static void check_hot_table(const struct view *view, uint64_t total)
{
    hot_table table = {0};
    uint64_t sum = 0;

    assert_int_equal(view_hot_table(view, &view->events.items[0], &table), 0);
    vec_for_each(entry, &table) {
        assert_in_range(entry->cost.total.weight, entry->cost.self.weight, total);
        sum += entry->cost.self.weight;
    }
    assert_true(sum == total);
    vec_free(&table);
}

TEST(lines_are_sorted_and_distinct_and_add_up_to_the_total)
{
    uint64_t seed = 7;

    for (int i = 0; i < PROFILES; i++) {
        struct scene scene = scene_new((struct profile_options){0});
        uint64_t total = fill_at_random(&scene, &seed);
        char *text;
        size_t size;
        FILE *out = open_memstream(&text, &size);

        assert_int_equal(write_folded(out, scene_view(&scene), NULL), 0);
        assert_int_equal(fclose(out), 0);
        assert_true(check_lines(text) == total);
        check_hot_table(scene.view, total);
        free(text);
        scene_free(&scene);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_sorted_and_distinct_and_add_up_to_the_total),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
