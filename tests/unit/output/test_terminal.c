#include "profiler/output/terminal.h"
#include "tests/unit/unit.h"

static void assert_fits_as(const char *name, size_t columns, const char *expected)
{
    struct buffer room = {0};

    assert_string_equal(fit_name(&room, name, columns), expected);
    buffer_free(&room);
}

TEST(a_name_loses_its_least_telling_parts_first)
{
    const char *name = "std::vector<std::pair<int, std::string> >::push_back(value const&)";

    assert_fits_as(name, 80, name);
    assert_fits_as(name, 60, "std::vector<std::pair<…> >::push_back(value const&)");
    assert_fits_as(name, 40, "std::vector<…>::push_back(value const&)");
    assert_fits_as(name, 30, "std::vector<…>::push_back(…)");
    assert_fits_as(name, 27, "…::vector<…>::push_back(…)");
    assert_fits_as(name, 21, "…::push_back(…)");
    assert_fits_as("abcdefghijklmnop", 10, "abc…klmnop");
}

TEST(operators_and_leading_brackets_are_kept)
{
    assert_fits_as("stream<char, traits>::operator<<(int)", 30, "stream<…>::operator<<(int)");
    assert_fits_as("less<long long>::operator()(long, long)", 24, "less<…>::operator()(…)");
    assert_fits_as("text::operator=(text const&)", 20, "text::operator=(…)");
    assert_fits_as("operator< <long long>(a, b)", 20, "operator< <…>(a, b)");
    assert_fits_as("operator>><char, traits>(a, b)", 20, "operator>><…>(a, b)");
    assert_fits_as("(anonymous namespace)::f(long long)", 28, "(anonymous namespace)::f(…)");
    assert_fits_as("<Vec<Entry> as Drop>::drop", 22, "<Vec<…> as Drop>::drop");
    assert_fits_as("call<fn() -> u8>::run", 14, "call<…>::run");
}

TEST(wide_characters_take_two_columns)
{
    assert_int_equal(display_width("a漢字é"), 6);
    assert_fits_as("漢字漢字漢字漢字", 9, "漢…字漢字");
}

TEST(any_name_fits_any_width)
{
    static const char *const pieces[] = {"<", ">", "(", ")", "operator", "a", "漢", "\xe6", "\033"};
    struct buffer name = {0}, room = {0};
    uint64_t seed = 3;

    for (int i = 0; i < 5000; i++) {
        size_t columns = test_random(&seed) % 30;

        name.size = 0;
        for (uint64_t count = test_random(&seed) % 40; count; count--)
            buffer_append_text(&name, pieces[test_random(&seed) % ARRAY_COUNT(pieces)]);
        assert_true(display_width(fit_name(&room, buffer_text(&name), columns)) <= columns);
        assert_true(display_width(fit_label(&room, buffer_text(&name), columns)) <= columns);
        assert_null(strchr(buffer_text(&room), '\033'));
    }
    buffer_free(&name);
    buffer_free(&room);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_loses_its_least_telling_parts_first),
        cmocka_unit_test(operators_and_leading_brackets_are_kept),
        cmocka_unit_test(wide_characters_take_two_columns),
        cmocka_unit_test(any_name_fits_any_width),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
