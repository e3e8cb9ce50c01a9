#include <sys/prctl.h>
#include <unistd.h>

#include "os/procfs.h"
#include "os/status.h"
#include "tests/unit/unit.h"

static int read_contained_task(const char *path, char *bytes, size_t size)
{
    (void)path;
    return snprintf(bytes, size,
                    "Name:\tUid:\t9\nState:\tS (sleeping)\nTgid:\t4711\nUid:\t1\t2\t3\t4\n"
                    "Gid:\t5\t6\t7\t8\nNStgid:\t4711\t30\t1\nThreads:\t12\nCapEff:\t4000000000\n"
                    "voluntary_ctxt_switches:\t20\nnonvoluntary_ctxt_switches:\t3\n");
}

TEST(each_field_comes_from_its_own_line_and_column)
{
    const struct procfs *real = procfs;
    struct task_status status;

    procfs = &(struct procfs){.read_file = read_contained_task};
    assert_int_equal(task_status_read(4712, &status), 0);
    procfs = real;
    assert_true(status.state == 'S' && status.pid == 4711 && status.inner_pid == 1);
    assert_true(status.effective_user == 2 && status.filesystem_user == 4);
    assert_true(status.effective_group == 6 && status.threads == 12);
    assert_true(status.capabilities == UINT64_C(1) << 38 && status.context_switches == 23);
    assert_int_equal(status.seccomp_mode, 0);
}

TEST(a_name_cannot_forge_a_line)
{
    struct task_status status;

    assert_int_equal(prctl(PR_SET_NAME, "\nTgid:\t0"), 0);
    assert_int_equal(task_status_read(TASK_SELF, &status), 0);
    assert_int_equal(status.pid, getpid());
}

TEST(a_missing_task_has_no_state)
{
    struct task_status status;

    assert_int_equal(task_status_read(INT32_MAX, &status), -ENOENT);
    assert_int_equal(status.state, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_field_comes_from_its_own_line_and_column),
        cmocka_unit_test(a_name_cannot_forge_a_line),
        cmocka_unit_test(a_missing_task_has_no_state),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
