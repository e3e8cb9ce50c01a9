#include <unistd.h>

#include "internal/clock.h"
#include "os/descendants.h"
#include "os/procfs.h"
#include "os/threads.h"
#include "tests/unit/unit.h"

/* Each field holds its own number in proc(5), and the name looks like fields. */
static int read_numbered_fields(const char *path, char *bytes, size_t size)
{
    if (strcmp(path, "/proc/7/stat") != 0)
        return strcmp(path, "/proc/8/stat") == 0 ? snprintf(bytes, size, "8 (cut") : -ENOENT;

    int length = snprintf(bytes, size, "7 (a) R 1 (b) S");
    for (int field = 4; field <= 52; field++)
        length += snprintf(bytes + length, size - (size_t)length, " %d", field);
    return length;
}

TEST(each_figure_comes_from_its_own_field)
{
    uint64_t tick = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    struct thread_stat stat;

    assert_int_equal(process_stat_read(7, &stat), 0);
    assert_string_equal(stat.name, "a) R 1 (b");
    assert_true(stat.state == 'S' && stat.parent == 4 && stat.cpu == 39);
    assert_true(stat.faults == 10 + 12 && stat.mapped_bytes == 23);
    assert_true(stat.pending == 31 && stat.blocked == 32 && stat.caught == 34);
    assert_int_equal(stat.cpu_time, (14 + 15) * tick);
    assert_int_equal(stat.start_time, 22 * tick);
    assert_int_equal(process_cpu_time(7), (14 + 15 + 16 + 17) * tick);
}

TEST(a_missing_or_cut_file_gives_an_error_and_no_figures)
{
    struct thread_stat stat;

    assert_int_equal(process_stat_read(8, &stat), -EINVAL);
    assert_int_equal(process_stat_read(9, &stat), -ENOENT);
    assert_int_equal(stat.start_time, 0);
    assert_int_equal(process_cpu_time(9), 0);
}

int main(void)
{
    static const struct procfs numbered = {.read_file = read_numbered_fields};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_figure_comes_from_its_own_field),
        cmocka_unit_test(a_missing_or_cut_file_gives_an_error_and_no_figures),
    };

    procfs = &numbered;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
