/* The crew follows the crowd of a fake machine. */
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "os/procfs.h"
#include "profiler/capture/crew.h"
#include "tests/unit/unit.h"

#define PATIENCE_MS 30000

static atomic_uint runnable, members_seen;

static int read_file(const char *path, char *bytes, size_t size)
{
    if (strcmp(path, "/proc/loadavg") == 0)
        return snprintf(bytes, size, "0.50 0.40 0.30 %u/900 4242\n", atomic_load(&runnable));
    return strstr(path, "/cpu/online") ? snprintf(bytes, size, "0-3\n") : -ENOENT;
}

static bool count_member(void *unused)
{
    static _Thread_local bool is_counted;

    (void)unused;
    members_seen += !is_counted;
    is_counted = true;
    return false;
}

static void await_state(struct crew *crew, bool is_at_work, unsigned members)
{
    for (int waited = 0; crew_adjust(crew) != is_at_work || members_seen < members; waited++) {
        assert_true(waited < PATIENCE_MS);
        usleep(1000);
    }
    assert_int_equal(members_seen, members);
}

TEST(it_works_only_in_a_crowd_and_keeps_its_members)
{
    runnable = 4 * 7;

    struct crew *crew = crew_new(count_member, NULL);
    assert_non_null(crew);
    assert_false(crew_adjust(crew));
    runnable = 4 * 10;
    await_state(crew, true, 5);
    runnable = 1;
    await_state(crew, false, 5);
    runnable = 4 * 16;
    await_state(crew, true, 8);
    crew_free(crew);
}

TEST(a_lookout_calls_the_crew_by_itself)
{
    struct crew *crew = crew_new(count_member, NULL);

    assert_non_null(crew);
    runnable = members_seen = 0;
    crew_stand_by(crew);
    runnable = 4 * 10;
    for (int waited = 0; members_seen < 5; waited++) {
        assert_true(waited < PATIENCE_MS);
        usleep(1000);
    }
    crew_free(crew);
    assert_int_equal(members_seen, 5);
}

static atomic_uint bus_errors;

static void count_bus_error(int signal)
{
    (void)signal;
    bus_errors++;
}

/* As reading a mapped file does, once that has been truncated. */
static bool raise_bus_error(void *unused)
{
    (void)unused;
    raise(SIGBUS);
    return true;
}

TEST(a_members_fault_reaches_its_handler)
{
    struct crew *crew = crew_new(raise_bus_error, NULL);

    assert_non_null(crew);
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = count_bus_error}, NULL);
    runnable = 4 * 10;
    for (int waited = 0; !crew_adjust(crew) || !bus_errors; waited++) {
        assert_true(waited < PATIENCE_MS);
        usleep(1000);
    }
    crew_free(crew);
}

int main(void)
{
    static const struct procfs machine = {.read_file = read_file};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_works_only_in_a_crowd_and_keeps_its_members),
        cmocka_unit_test(a_lookout_calls_the_crew_by_itself),
        cmocka_unit_test(a_members_fault_reaches_its_handler),
    };

    procfs = &machine;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
