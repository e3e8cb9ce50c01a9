/* Finding a function by the name that the user typed, and its definition in a source file. */
#include "profiler/annotate/sources.h"
#include "profiler/annotate/subject.h"
#include "tests/unit/unit.h"

/* Each is heavier than the one before it. */
static const char *const functions[] = {
    "push_back",
    "pop(push, std::pair<a, push>)",
    "list<int>::push(int)",
    "push.isra.0",
    "void ns::push<long>(long)",
    "(anonymous namespace)::pop(int)",
    "main.(*T).Grow",
    "size",
    "list<int>::size() const",
};

static void assert_finds(const struct view *view, const char *typed, const char *expected)
{
    subject_list subjects = {0};
    struct buffer found = {0};
    struct error error;

    assert_int_equal(subjects_find(view, typed, &subjects, &error), *expected ? 0 : -ENOENT);
    vec_for_each(subject, &subjects)
        buffer_printf(&found, "%u", subject->function);
    assert_string_equal(buffer_text(&found), expected);
    buffer_free(&found);
    subjects_free(&subjects);
}

TEST(a_name_may_be_short_but_an_exact_one_wins)
{
    struct catalog *catalog = catalog_new();
    struct profile *profile = profile_new(catalog, &(struct profile_options){0});
    struct sample sample = {.event = catalog_event(catalog, &(struct event_info){0}),
                            .thread = catalog_thread(catalog, &(struct thread_info){0})};
    uint32_t module = catalog_add_module(catalog, &(struct module_info){0});
    struct view *view;
    struct error error;

    for (size_t i = 0; i < ARRAY_COUNT(functions); i++) {
        uint32_t function =
            catalog_function(catalog, catalog_string(catalog, functions[i]), module);

        sample.stack =
            catalog_stack(catalog, NO_ID, catalog_add_location(catalog, module, i, function));
        sample.period++;
        assert_int_equal(profile->sink.add_sample(&profile->sink, &sample, &error), 0);
    }
    assert_int_equal(view_new(profile, &(struct view_options){0}, &view, &error), 0);
    assert_finds(view, "push", "432");
    assert_finds(view, "list<int>::push", "2");
    assert_finds(view, "pop", "51");
    assert_finds(view, "Grow", "6");
    assert_finds(view, "size", "7");
    assert_finds(view, "pus", "");
    assert_finds(view, "", "");
    view_free(view);
    profile_free(profile);
    catalog_free(catalog);
}

static void assert_definition(const char *function, uint32_t line, uint32_t first, uint32_t last)
{
    static char *lines[] = {
        "int walk(int n);",                      /* 1 */
        "struct tree {",                         /* 2 */
        "    int size() const { return n; }",    /* 3 */
        "    int walk(int n)",                   /* 4 */
        "    {",                                 /* 5 */
        "        if (walk(n - 1)) {",            /* 6 */
        "            n = walk(n - 2) + walker;", /* 7 */
        "        }",                             /* 8 */
        "        return n;",                     /* 9 */
        "    }",                                 /* 10 */
        "};",                                    /* 11 */
    };
    struct source_file file = {.lines = {lines, ARRAY_COUNT(lines), 0}};
    uint32_t from = line, to = line;

    assert_int_equal(source_find_definition(&file, function, &from, &to), first != 0);
    assert_int_equal(from, first ? first : line);
    assert_int_equal(to, first ? last : line);
}

TEST(a_definition_is_found_around_any_of_its_lines)
{
    for (uint32_t line = 4; line <= 10; line++)
        assert_definition("tree<a::b>::walk(int)", line, 4, 10);
    assert_definition("tree::size() const", 3, 3, 3);
    assert_definition("elsewhere", 7, 0, 0);
    assert_definition("walk", UINT32_MAX, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_may_be_short_but_an_exact_one_wins),
        cmocka_unit_test(a_definition_is_found_around_any_of_its_lines),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
