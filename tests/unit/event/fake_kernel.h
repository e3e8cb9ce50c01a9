/* A machine behind the seam in syscalls.h, which answers in the order that Linux does. */
#ifndef PMC_TESTS_FAKE_KERNEL_H
#define PMC_TESTS_FAKE_KERNEL_H

#include "profiler/perf/counters.h"
#include "profiler/perf/syscalls.h"
#include "tests/unit/unit.h"

#define FAKE_COUNTERS_MAX 4096

struct fake_counter {
    struct perf_event_attr attr;
    int32_t tid;
    int cpu;
    int leader; /* or -1 */
    int output; /* the descriptor whose ring it writes to, or -1 */
    bool is_open, is_enabled;
    void *ring;
    struct reading reading;
};

struct fake_machine {
    int paranoid;
    bool is_root;
    int refuses_all;       /* an errno for every open, as from a seccomp filter */
    unsigned pmu_counters; /* 0 for no hardware PMU */
    uint32_t lacking_type; /* with the next, an event that gets ENOENT */
    uint64_t lacking_config;
    bool lacks_interrupt;
    bool interrupt_is_dead;
    bool pmu_is_dead;
    bool refuses_exclude_bits;
    bool predates_format_lost;
    bool predates_switch_records, predates_clockid, predates_inherited_reads;
    bool has_ibs, ibs_needs_whole_cpus; /* it takes precise events, and no exclude bit */
    const char *rate_after_sampling;    /* the limit that the first sample lowers the rate to */
    const char *rate_after_mapping;     /* the same, by another program, while a ring is mapped */
    int32_t foreign_pid;
    size_t lockable_bytes, locked_bytes;
    struct fake_counter counters[FAKE_COUNTERS_MAX]; /* by descriptor */
    int next_fd;
};

extern struct fake_machine fake;

/* Root on two CPUs with a four-counter PMU named "cpu". Teardown fails if anything is left open. */
int fake_setup(void **state);
int fake_teardown(void **state);

#define FAKE_TEST(name) cmocka_unit_test_setup_teardown(name, fake_setup, fake_teardown)

/* Adds or replaces a file. */
PRINTF_LIKE(2) void fake_file(const char *text, const char *path_format, ...);
void fake_remove(const char *path_prefix);

void fake_ordinary_user(int paranoid);
void fake_no_pmu(void);

/* Four CPUs: 0-1 on the first PMU, of type 4 or 8, and 2-3 on the second, of type 10. */
void fake_hybrid(const char *first, const char *second);

/* The first open counter that matches, which must exist. */
struct fake_counter *fake_find(uint32_t type, uint64_t config, int32_t tid, int cpu);
size_t fake_open_count(void);

#define assert_holds(text, part)                             \
    do {                                                     \
        if (!strstr(text, part))                             \
            fail_msg("\"%s\" lacks \"%s\"", (text), (part)); \
    } while (0)

#endif
