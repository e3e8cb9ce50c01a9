/* The real kernel, with a ring of one page. */
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "ringbuf/drain.h"
#include "tests/unit/unit.h"

#define FORMAT_LOST (1U << 4)
#define BURSTS 20
#define FAULTS_PER_BURST 300

static void fault_pages(size_t count)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory =
        mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (size_t i = 0; i < count; i++) {
        *memory = 1;
        madvise((void *)memory, page, MADV_DONTNEED);
    }
    munmap((void *)memory, page);
}

static int open_or_skip(struct perf_event_attr *attr)
{
    int fd = (int)syscall(SYS_perf_event_open, attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    int cause = errno;
    struct utsname system = {0};

    uname(&system);
    if (fd < 0 && (cause == EACCES || cause == EPERM || cause == ENOSYS)) {
        print_message("perf_event_open is denied here: %s\n", strerror(cause));
        skip();
    }
    if (fd < 0 && cause == EINVAL && strtol(system.release, NULL, 10) < 6) {
        print_message("needs Linux 6.0 to count losses\n");
        skip();
    }
    assert_true(fd >= 0);
    return fd;
}

TEST(every_page_fault_is_kept_or_lost)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    /* Records of 40 bytes, so that they wrap at ever different places. */
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
        .read_format = FORMAT_LOST,
        .disabled = 1,
        .exclude_kernel = 1,
        .sample_id_all = 1,
    };
    struct drain_ring ring = {.fd = open_or_skip(&attr), .data_size = page};
    struct record_decoder *decoder = record_decoder_new();
    struct drain *drain;
    struct error error;

    ring.base = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
    assert_ptr_not_equal(ring.base, MAP_FAILED);
    assert_int_equal(record_decoder_add_event(decoder, &attr), 0);

    /* Nobody reads during the first burst, so some of it is certainly lost. */
    struct perf_event_mmap_page *control = ring.base;
    ioctl(ring.fd, PERF_EVENT_IOC_ENABLE, 0);
    fault_pages(page / 8);
    assert_int_equal(drain_start(&ring, 1, decoder, 0, &drain, &error), 0);
    for (int burst = 0; burst < BURSTS; burst++) {
        __u64 head = __atomic_load_n(&control->data_head, __ATOMIC_RELAXED);

        while (__atomic_load_n(&control->data_tail, __ATOMIC_RELAXED) + page * 3 / 4 < head)
            usleep(1000);
        fault_pages(FAULTS_PER_BURST);
    }
    ioctl(ring.fd, PERF_EVENT_IOC_DISABLE, 0);
    drain_finish(drain);

    struct record record;
    uint64_t kept = 0, announced = 0;
    for (int status; (status = drain_next(drain, &record, 100)) != SOURCE_END;) {
        if (status != SOURCE_RECORD)
            continue;
        assert_int_equal(record.tid, getpid());
        kept += record.kind == RECORD_SAMPLE;
        announced += record.kind == RECORD_LOST ? record.lost.count : 0;
    }

    struct {
        uint64_t counted, lost;
    } totals;
    assert_int_equal(read(ring.fd, &totals, sizeof(totals)), sizeof(totals));
    assert_true(totals.counted >= (uint64_t)BURSTS * FAULTS_PER_BURST);
    assert_int_equal(kept + totals.lost, totals.counted);
    assert_true(kept > 4 * page / 40);
    assert_true(announced > 0 && announced <= totals.lost);
    drain_free(drain);
    record_decoder_free(decoder);
    munmap(ring.base, 2 * page);
    close(ring.fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_page_fault_is_kept_or_lost)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
