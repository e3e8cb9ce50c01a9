/* The public library on the real kernel, with each classic cause of a zero. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmcprof.h"
#include "profiler/perf/side_ring.h"
#include "tests/unit/event/fake_kernel.h"

#define FAULTS 3000

/* A sanitizer takes faults of its own, on shadow memory. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define STRAY_FAULTS 100
#else
#define STRAY_FAULTS 0
#endif

static struct pmc_counters *counters;

static int teardown(void **state)
{
    (void)state;
    pmc_close(counters);
    counters = NULL;
    return 0;
}

static struct pmc_count read_first(void)
{
    struct pmc_count count;

    assert_true(pmc_read(counters, &count, 1, sizeof(count)) >= 1);
    return count;
}

/* As under qemu-user. A kernel that has the call refuses the null pointer instead. */
static bool lacks_perf_event_open(void)
{
    return syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0) < 0 && errno == ENOSYS;
}

static void open_faults(enum pmc_target target)
{
    struct pmc_options options = {.size = sizeof(options), .target = target};

    assert_int_equal(pmc_open("page-faults:u", &options, &counters), 0);
    if (read_first().status == PMC_DENIED || lacks_perf_event_open()) {
        print_message("%s\n", read_first().reason);
        skip();
    }
    assert_int_equal(read_first().status, PMC_IDLE);
}

static void *take_faults(void *unused)
{
    char *page =
        mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (int i = 0; i < FAULTS; i++) {
        *(volatile char *)page = 1;
        madvise(page, page_size(), MADV_DONTNEED);
    }
    munmap(page, page_size());
    return unused;
}

static void count_region(void)
{
    pmc_start(counters);
    take_faults(NULL);
    pmc_stop(counters);
}

static void count_another_thread(void)
{
    pthread_t thread;

    pmc_start(counters);
    assert_int_equal(pthread_create(&thread, NULL, take_faults, NULL), 0);
    pthread_join(thread, NULL);
    pmc_stop(counters);
}

TEST(a_region_counts_exactly)
{
    open_faults(PMC_THREAD);
    count_region(); /* brings in the code */
    assert_int_equal(pmc_reset(counters), 0);

    count_region();
    take_faults(NULL);
    count_region();
    struct pmc_count count = read_first();
    assert_in_range(count.value, 2 * FAULTS, 2 * FAULTS + STRAY_FAULTS);
    assert_int_equal(count.status, PMC_COUNTED);
    assert_string_equal(count.reason, "");
    assert_string_equal(count.event, "page-faults:u");
    assert_true(count.time_running > 0 && count.time_running == count.time_enabled);
}

TEST(a_counter_that_was_never_started_says_so)
{
    open_faults(PMC_THREAD);
    take_faults(NULL);
    assert_int_equal(read_first().value, 0);
    assert_holds(read_first().reason, "had not started");
}

TEST(a_region_around_nothing_says_so)
{
    struct pmc_count count;
    int tries = 0;

    open_faults(PMC_THREAD);
    do { /* until the code is paged in, and the machine lets the thread be */
        pmc_reset(counters);
        pmc_start(counters);
        pmc_stop(counters);
        count = read_first();
    } while ((count.value || count.time_running > 500000) && ++tries < 20);
    assert_int_equal(count.value, 0);
    assert_holds(count.reason, "under a millisecond");
    assert_holds(count.reason, "other threads were not counted");
}

TEST(a_thread_leaves_out_other_threads)
{
    open_faults(PMC_THREAD);
    count_another_thread();
    assert_in_range(read_first().value, 0, FAULTS / 2);
}

TEST(a_process_includes_its_other_threads)
{
    open_faults(PMC_PROCESS);
    count_another_thread();
    assert_in_range(read_first().value, FAULTS, FAULTS * 3 / 2);
}

TEST(a_short_buffer_is_an_error_and_not_a_zero)
{
    uint64_t value;

    assert_int_equal(pmc_open("task-clock,cycles", NULL, &counters), 0);
    assert_int_equal(pmc_read(counters, (struct pmc_count *)&value, 1, sizeof(value)), -EINVAL);
    assert_holds(pmc_error(), "sizeof(struct pmc_count)");
    assert_int_equal(pmc_read(counters, NULL, 0, 0), 2);
}

TEST(structures_of_later_versions_work)
{
    struct {
        struct pmc_options known;
        uint64_t later;
    } options = {.known.size = sizeof(options), .later = 1};
    struct {
        struct pmc_count known;
        uint64_t later;
    } counts[2] = {{.later = 9}, {.later = 9}};

    assert_int_equal(pmc_open("faults,task-clock", &options.known, &counters), -E2BIG);
    options.later = 0;
    assert_int_equal(pmc_open("faults,task-clock", &options.known, &counters), 0);
    assert_int_equal(pmc_read(counters, &counts[0].known, 2, sizeof(counts[0])), 2);
    assert_string_equal(counts[1].known.event, "task-clock");
    assert_int_equal(counts[1].later, 0);
}

TEST(mistakes_are_explained)
{
    struct pmc_options options = {.target = PMC_CPU, .id = 8000};

    assert_int_equal(pmc_open("cylces", NULL, &counters), -EINVAL);
    assert_holds(pmc_error(), "did you mean 'cycles'");
    assert_int_equal(pmc_start(counters), -EINVAL);
    assert_int_equal(pmc_open("cycles", &options, &counters), -EINVAL);
    assert_holds(pmc_error(), "sizeof(struct pmc_options)");
    options.size = sizeof(options);
    assert_int_equal(pmc_open("cycles", &options, &counters), -ENODEV);
}

TEST(a_cpu_is_counted_whole)
{
    struct pmc_options options = {.size = sizeof(options), .target = PMC_CPU, .id = 1};

    fake_setup(NULL);
    assert_int_equal(pmc_open("cycles", &options, &counters), 0);
    assert_int_equal(pmc_start(counters), 0);
    fake_find(PERF_TYPE_HARDWARE, 0, -1, 1)->reading = (struct reading){10, 40, 10, 0};
    assert_int_equal(read_first().status, PMC_SCALED);
    assert_int_equal(read_first().value, 40);
    teardown(NULL);
    assert_int_equal(fake_teardown(NULL), 0);
}

#define CASE(name) cmocka_unit_test_teardown(name, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_region_counts_exactly),
        CASE(a_counter_that_was_never_started_says_so),
        CASE(a_region_around_nothing_says_so),
        CASE(a_thread_leaves_out_other_threads),
        CASE(a_process_includes_its_other_threads),
        CASE(a_short_buffer_is_an_error_and_not_a_zero),
        CASE(structures_of_later_versions_work),
        CASE(mistakes_are_explained),
        CASE(a_cpu_is_counted_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
