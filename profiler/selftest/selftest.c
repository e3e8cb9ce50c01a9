#include "profiler/selftest/selftest.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "internal/buffer.h"
#include "internal/clock.h"
#include "profiler/capture/facts.h"
#include "profiler/perf/probe.h"
#include "profiler/selftest/measure.h"
#include "profiler/selftest/workloads.h"

/* Another program, or a host that pauses this machine, can spoil one measurement. */
#define ATTEMPTS 3
#define RETRY_TIME (20 * NS_PER_SECOND) /* after which none is repeated, to stay under a minute */

#define WORK_TIME (200 * NS_PER_MS) /* enough for each of 12 events to get a turn at 100 Hz */
#define COUNTED_ROUNDS 10000000
#define READS 500000
#define BRANCHES 1000000
#define SMALL_MEMORY ((size_t)4096)
#define LARGE_MEMORY_MIN ((size_t)16 << 20)
#define LARGE_MEMORY_MAX ((size_t)512 << 20)
#define RIVALS 12 /* more copies of one event than most PMUs have counters */

#define COUNT_TOLERANCE 0.01
#define COUNT_TOLERANCE_WITH_KERNEL 0.05
#define SPLIT_TOLERANCE 0.05
#define RIGHT_CALLERS_MIN 0.95
#define SCALING_TOLERANCE 0.1
#define MISS_FACTOR 5 /* by which the misses must rise */

static enum check_status verdict_of(bool is_right)
{
    return is_right ? CHECK_OK : CHECK_FAILED;
}

static double deviation(double measured, double truth)
{
    return fabs(measured / truth - 1);
}

static void run_loop(const void *rounds)
{
    workload_loop(*(const uint32_t *)rounds);
}

static enum check_status explain_zero(const char *event, struct error *detail)
{
    error_describe(detail, "%s opens but stays at 0: this core lacks it, or it is only emulated",
                   event);
    return CHECK_LIMITED;
}

/* The difference of two runs leaves out the instructions that start and stop the counters. */
static enum check_status check_loop(const char *events, size_t position,
                                    struct measured_count *counts, struct error *detail)
{
    uint64_t truth = (uint64_t)COUNTED_ROUNDS * LOOP_INSTRUCTIONS;

    if (!workload_loop_is_exact()) {
        error_describe(detail, "there is no loop of a known length for this architecture");
        return CHECK_LIMITED;
    }
    if (measure_counts(events, run_loop, &(uint32_t){0}, counts, detail))
        return CHECK_LIMITED;

    uint64_t overhead = counts[position].verdict.value;
    if (measure_counts(events, run_loop, &(uint32_t){COUNTED_ROUNDS}, counts, detail))
        return CHECK_LIMITED;

    const struct verdict *verdict = &counts[position].verdict;
    if (!verdict->value)
        return explain_zero("instructions", detail);

    double counted = (double)verdict->value - (double)overhead;
    double off = deviation(counted, (double)truth);
    /* A count with a caveat includes the kernel's interrupts, or is scaled. */
    const char *caveat = verdict->reason.message;
    error_describe(detail, "a loop of %" PRIu64 " instructions counted %.0f, off by %.3f%%%s%s",
                   truth, counted, 100 * off, *caveat ? "; " : "", caveat);
    return verdict_of(off <= (*caveat ? COUNT_TOLERANCE_WITH_KERNEL : COUNT_TOLERANCE));
}

static enum check_status check_instructions(struct error *detail)
{
    struct measured_count count;

    return check_loop("instructions:u", 0, &count, detail);
}

static enum check_status check_group(struct error *detail)
{
    struct measured_count counts[2];
    struct error loop;
    enum check_status status = check_loop("{cycles,instructions}:u", 1, counts, &loop);

    *detail = loop;
    if (status == CHECK_LIMITED)
        return status;

    const struct reading *cycles = &counts[0].reading, *instructions = &counts[1].reading;
    error_describe(detail,
                   "{cycles,instructions} ran for %" PRIu64 " and %" PRIu64
                   " ns, at %.2f instructions per cycle; %s",
                   cycles->running, instructions->running,
                   (double)instructions->value / (double)cycles->value, loop.message);
    return verdict_of(status == CHECK_OK && cycles->value &&
                      deviation((double)cycles->running, (double)instructions->running) <=
                          COUNT_TOLERANCE);
}

/* Appends what was measured. */
static bool is_right_split(const char *event, const struct measured_split *split,
                           struct buffer *text)
{
    double placed = split->heavy + split->light;
    double heavy = placed ? split->heavy / placed : 0, right = placed ? placed / split->total : 0;

    buffer_printf(text, "%s%s: %.1f:%.1f in %" PRIu64 " samples, %.1f%% with the right callers",
                  text->size ? "; " : "", event, 100 * heavy, placed ? 100 * (1 - heavy) : 0,
                  split->samples, 100 * right);
    return fabs(heavy - SPLIT_HEAVY_SHARE) <= SPLIT_TOLERANCE && right >= RIGHT_CALLERS_MIN;
}

/* `names` has one for each of the events, and ends with NULL. */
static enum check_status check_splits(const char *events, const char *const *names,
                                      struct error *detail)
{
    struct measured_split splits[MEASURED_EVENTS_MAX];
    struct buffer text = {0};
    bool is_right = true;

    if (measure_split(events, workload_rounds_for(WORK_TIME), splits, detail))
        return CHECK_LIMITED;
    for (size_t i = 0; names[i]; i++)
        is_right &= is_right_split(names[i], &splits[i], &text);
    error_describe(detail, "a split of 75:25 came out as %s", buffer_text(&text));
    buffer_free(&text);
    return verdict_of(is_right);
}

static enum check_status check_split(const char *event, struct error *detail)
{
    return check_splits(event, (const char *const[]){event, NULL}, detail);
}

static enum check_status check_clock_split(struct error *detail)
{
    return check_split("cpu-clock", detail);
}

static enum check_status check_cycles_split(struct error *detail)
{
    return check_split("cycles", detail);
}

static enum check_status check_read_group(struct error *detail)
{
    return check_splits("{cpu-clock,cycles}:S",
                        (const char *const[]){"cpu-clock", "cycles, read with it", NULL}, detail);
}

static enum check_status check_precise(struct error *detail)
{
    static const char *const levels[] = {"cycles:ppp", "cycles:pp", "cycles:p"};
    enum check_status status = CHECK_LIMITED;

    for (size_t i = 0; status == CHECK_LIMITED && i < ARRAY_COUNT(levels); i++)
        status = check_split(levels[i], detail);
    return status;
}

/* One workload, in a form that should cause few misses or in one that should cause many. */
struct miss_work {
    char *memory;
    size_t size;
    bool is_hard;
};

static void run_reads(const void *context)
{
    const struct miss_work *work = context;

    workload_read(work->memory, work->is_hard ? work->size : SMALL_MEMORY, READS);
}

static void run_branches(const void *context)
{
    workload_branch(BRANCHES, ((const struct miss_work *)context)->is_hard);
}

/* Sets misses[0] for the easy form and misses[1] for the hard one, where `least` are expected. */
static enum check_status compare_misses(const char *event, void (*run)(const void *),
                                        struct miss_work work, uint64_t least, uint64_t misses[2],
                                        struct error *detail)
{
    struct measured_count count;

    for (int hard = 0; hard < 2; hard++) {
        work.is_hard = hard;
        if (measure_counts(event, run, &work, &count, detail))
            return CHECK_LIMITED;
        misses[hard] = count.verdict.value;
    }
    if (!misses[0] && !misses[1])
        return explain_zero(event, detail);
    return verdict_of(misses[1] >= least && misses[1] >= MISS_FACTOR * misses[0]);
}

/* Several times the largest cache, if the machine can spare that. */
static size_t large_memory(void)
{
    uint64_t spare = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 8;
    size_t size = LARGE_MEMORY_MIN;

    for (int level = 0; level < 8; level++) {
        uint64_t cache = 1024 * (uint64_t)procfs_number(
                                    0, "/sys/devices/system/cpu/cpu0/cache/index%d/size", level);

        while (size < 4 * cache && size < LARGE_MEMORY_MAX && 2 * (uint64_t)size <= spare)
            size *= 2;
    }
    return size;
}

static enum check_status check_cache(struct error *detail)
{
    struct miss_work work = {.size = large_memory()};
    uint64_t misses[2];

    work.memory = malloc(work.size);
    if (!work.memory) {
        error_no_memory(detail);
        return CHECK_LIMITED;
    }
    memset(work.memory, 1, work.size);

    enum check_status status =
        compare_misses("cache-misses", run_reads, work, READS / 10, misses, detail);
    if (status != CHECK_LIMITED)
        error_describe(detail,
                       "%d random reads had %" PRIu64 " cache-misses within %zu KB, and %" PRIu64
                       " within %zu MB",
                       READS, misses[0], SMALL_MEMORY >> 10, misses[1], work.size >> 20);
    free(work.memory);
    return status;
}

static enum check_status check_branches(struct error *detail)
{
    uint64_t misses[2];
    enum check_status status = compare_misses("branch-misses", run_branches, (struct miss_work){0},
                                              BRANCHES / 5, misses, detail);

    if (status != CHECK_LIMITED)
        error_describe(detail,
                       "%d branches had %" PRIu64
                       " branch-misses when all went one way, and %" PRIu64
                       " at random, where half should miss",
                       BRANCHES, misses[0], misses[1]);
    return status;
}

/*
 * A recording takes each name once, so the copies differ a little in their rates. They leave out
 * the kernel, whose work for the samples would add to the count.
 */
static void name_rivals(char *text, size_t size)
{
    for (size_t i = 0, used = 0; i < RIVALS; i++)
        used += (size_t)snprintf(text + used, size - used, "%scycles/freq=%zu/u", i ? "," : "",
                                 990 + i);
}

static enum check_status check_scaled_counts(struct error *detail)
{
    uint32_t rounds = workload_rounds_for(WORK_TIME);
    struct measured_count alone, counts[RIVALS];
    char rivals[RIVALS * 32];
    double worst = 0, least_share = 1;

    name_rivals(rivals, sizeof(rivals));
    if (measure_counts("cycles:u", run_loop, &rounds, &alone, detail) ||
        measure_counts(rivals, run_loop, &rounds, counts, detail))
        return CHECK_LIMITED;
    for (size_t i = 0; i < RIVALS; i++) {
        worst =
            fmax(worst, deviation((double)counts[i].verdict.value, (double)alone.verdict.value));
        least_share = fmin(least_share,
                           (double)counts[i].reading.running / (double)counts[i].reading.enabled);
    }
    error_describe(detail,
                   "%d copies of cycles ran for %.0f%% of the time or more; scaled, the worst is "
                   "%.1f%% off the %" PRIu64 " of one alone",
                   RIVALS, 100 * least_share, 100 * worst, alone.verdict.value);
    return verdict_of(worst <= SCALING_TOLERANCE);
}

static enum check_status check_scaled_samples(struct error *detail)
{
    uint32_t rounds = workload_rounds_for(WORK_TIME);
    struct measured_split splits[MEASURED_EVENTS_MAX];
    struct measured_count alone;
    char rivals[RIVALS * 32];
    double mean = 0;

    name_rivals(rivals, sizeof(rivals));
    if (measure_split(rivals, rounds, splits, detail) ||
        measure_counts("cycles:u", run_loop, &rounds, &alone, detail))
        return CHECK_LIMITED;
    for (size_t i = 0; i < RIVALS; i++)
        mean += splits[i].total / RIVALS;

    double off = deviation(mean, (double)alone.verdict.value);
    error_describe(
        detail,
        "the samples of %d copies of cycles scale to %.0f on average, %.1f%% off the %" PRIu64
        " that one alone counts",
        RIVALS, mean, 100 * off, alone.verdict.value);
    return verdict_of(off <= SCALING_TOLERANCE);
}

struct known_answer {
    const char *name;
    enum check_status (*run)(struct error *detail);
    bool needs_interrupt;
};

static const struct known_answer clock_check = {"clock-split", check_clock_split, false};

static const struct known_answer hardware_checks[] = {
    {"instructions", check_instructions, false},   {"group", check_group, false},
    {"cache-misses", check_cache, false},          {"branch-misses", check_branches, false},
    {"scaled-counts", check_scaled_counts, false}, {"read-group", check_read_group, false},
    {"cycles-split", check_cycles_split, true},    {"scaled-samples", check_scaled_samples, true},
    {"precise-split", check_precise, true},
};

struct selftest {
    void (*report)(void *context, const struct check *check);
    void *context;
    uint64_t retries_until;
};

static void run_check(const struct known_answer *answer, struct check check, struct selftest test)
{
    int attempts = 0;

    check.name = answer->name;
    do
        check.status = answer->run(&check.detail);
    while (++attempts < ATTEMPTS && check.status == CHECK_FAILED &&
           monotonic_ns() < test.retries_until);

    struct error measured = check.detail;
    if (attempts > 1)
        error_describe(&check.detail, "%s (attempt %d)", measured.message, attempts);
    test.report(test.context, &check);
}

static void skip_check(const char *name, const char *reason, struct check check,
                       struct selftest test)
{
    check.name = name;
    check.status = CHECK_LIMITED;
    error_describe(&check.detail, "not tried: %s", reason);
    test.report(test.context, &check);
}

/* `pmu` is NULL where one PMU serves every CPU. */
static void check_core(const struct pmu *pmu, struct selftest test)
{
    struct check check = {.pmu = pmu ? pmu->name : NULL};
    char cycles[sizeof(pmu->name) + 16] = "cycles";
    struct error cause;
    uint64_t count;

    if (pmu)
        snprintf(cycles, sizeof(cycles), "%s/cycles/", pmu->name);
    if (pmu && cpus_set_affinity(&pmu->cpus)) {
        skip_check("hardware", "this process may not run on that PMU's CPUs", check, test);
        return;
    }
    if (probe_counting(cycles, &count, &cause)) {
        skip_check("hardware", cause.message, check, test);
        return;
    }

    bool interrupts = probe_sampling(cycles, &cause) == 0;
    for (size_t i = 0; i < ARRAY_COUNT(hardware_checks); i++) {
        if (interrupts || !hardware_checks[i].needs_interrupt)
            run_check(&hardware_checks[i], check, test);
        else
            skip_check(hardware_checks[i].name, "the PMU cannot sample", check, test);
    }
}

static int describe_machine(const struct pmus *pmus, struct selftest test)
{
    struct catalog *catalog = catalog_new();
    struct check check = {.name = "machine"};
    struct buffer text = {0};
    int result =
        catalog ? facts_describe(catalog, &(struct target_spec){0}, monotonic_ns()) : -ENOMEM;

    if (!result)
        buffer_printf(&text, "pmcprof " PMCPROF_VERSION ", Linux %s, %s, %s x %s",
                      catalog_fact(catalog, "kernel"), catalog_fact(catalog, "arch"),
                      catalog_fact(catalog, "cpus"), catalog_fact(catalog, "cpu"));
    vec_for_each(pmu, &pmus->list) {
        if (pmu->is_core)
            buffer_printf(&text, "; PMU %s on CPUs %s", pmu->name, cpus_format(&pmu->cpus).text);
    }
    error_describe(&check.detail, "%s", buffer_text(&text));
    if (!result)
        test.report(test.context, &check);
    buffer_free(&text);
    catalog_free(catalog);
    return result;
}

int selftest_run(void (*report)(void *context, const struct check *check), void *context)
{
    struct selftest test = {report, context, monotonic_ns() + RETRY_TIME};
    struct event_list list = {0};
    const struct pmus *pmus = &list.pmus;
    struct cpus usual;

    if (event_list_load_pmus(&list) || describe_machine(pmus, test)) {
        event_list_free(&list);
        return -ENOMEM;
    }
    cpus_get_affinity(&usual);
    run_check(&clock_check, (struct check){0}, test);
    if (pmus->core_count < 2 && !pmus->misses_cpus)
        check_core(NULL, test);
    vec_for_each(pmu, &pmus->list) {
        if (pmu->is_core && (pmus->core_count > 1 || pmus->misses_cpus))
            check_core(pmu, test);
    }
    cpus_set_affinity(&usual);
    event_list_free(&list);
    return 0;
}
