#include "profiler/doctor/doctor.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "notice/events.h"
#include "os/kallsyms.h"
#include "os/kernel.h"
#include "profiler/doctor/arm_cores.h"
#include "profiler/perf/probe.h"
#include "profiler/source/rings/sample_rings.h"

#define USUAL_RATE 999
#define THREADS_TO_ATTACH 500
#define EVENTS_TO_ATTACH 2

/* Each check returns 0 and says what it saw, or fails with the cause and the remedy. */
PRINTF_LIKE(3) static int pass_unless(int result, struct error *detail, const char *format, ...)
{
    va_list arguments;

    if (result)
        return result;
    va_start(arguments, format);
    vsnprintf(detail->message, sizeof(detail->message), format, arguments);
    va_end(arguments);
    return 0;
}

static int try_open(struct open_request request, struct error *detail)
{
    request.attr.disabled = 1;
    int result = try_request(&request);

    return result ? diagnose_open(&request, result, detail) : 0;
}

static int check_access(struct error *detail)
{
    return pass_unless(try_open((struct open_request){attr_dummy(), 0, -1, -1}, detail), detail,
                       "perf_event_open is allowed; perf_event_paranoid is %d", paranoid_level());
}

static int check_counting(const char *event, struct error *detail)
{
    uint64_t count;
    int result = probe_counting(event, &count, detail);

    return pass_unless(result, detail, "a busy loop moved %s by %" PRIu64, event, count);
}

static int check_sampling(const char *event, struct error *detail)
{
    return pass_unless(probe_sampling(event, detail), detail, "a busy loop yields samples of %s",
                       event);
}

static int check_software_counting(struct error *detail)
{
    return check_counting("task-clock", detail);
}

static int check_software_sampling(struct error *detail)
{
    return check_sampling("cpu-clock", detail);
}

static int check_hardware_counting(struct error *detail)
{
    return check_counting("cycles", detail);
}

static int check_hardware_sampling(struct error *detail)
{
    int result = check_sampling("cycles", detail);
    struct error cause = *detail;

    if (result == -NO_INTERRUPT)
        error_describe(detail, "%s; record -e '{cpu-clock,cycles,instructions}:S' needs none",
                       cause.message);
    return result;
}

static bool pmu_misses_cpus(void)
{
    struct pmus pmus;
    bool misses = !pmus_load(&pmus) && pmus.misses_cpus;

    pmus_free(&pmus);
    return misses;
}

static int explain_missed_cpus(struct error *detail)
{
    struct cpus covered, online;
    struct pmus pmus;

    if (pmus_load(&pmus))
        return error_no_memory(detail);
    pmus_core_cpus(&pmus, &covered);
    pmus_free(&pmus);
    cpus_online(&online);
    return error_set(detail, ENODEV,
                     "of the online CPUs, %s, only %s can count hardware events, so record samples "
                     "cpu-clock by default; "
                     "to count a whole program, run it under 'taskset -c %s'",
                     cpus_format(&online).text, cpus_format(&covered).text,
                     cpus_format(&covered).text);
}

static bool kernel_is_old(void)
{
    return kernel_is_older_than(4, 17);
}

static int explain_old_kernel(struct error *detail)
{
    if (kernel_is_older_than(4, 1))
        return error_set(detail, ENOSYS, "record and top need Linux 4.1; stat works");
    if (kernel_is_older_than(4, 3))
        return error_set(detail, ENOSYS, "--off-cpu needs Linux 4.3");
    return error_set(detail, ENOSYS,
                     "--off-cpu needs Linux 4.17 to tell preempted threads from blocked ones");
}

static int check_stack_copies(struct error *detail)
{
    const char *setting = kernel_panics_on_warning();

    if (setting)
        return error_set(
            detail, EPERM,
            "copying a stack can make a 32-bit kernel warn, and %s would turn that into a panic, "
            "so record "
            "copies almost nothing and stacks are truncated; switch it off to get whole stacks",
            setting);
    return pass_unless(0, detail,
                       "copying a stack can make a 32-bit kernel log one harmless warning in "
                       "perf_event_output_forward, and mark itself "
                       "tainted; that is %s, and '--call-graph fp' avoids it",
                       procfs_number(2, SYSCTL_DIRECTORY "randomize_va_space")
                           ? "rare"
                           : "likely here, without address randomisation");
}

static int check_kernel_mode(struct error *detail)
{
    struct open_request request = {attr_dummy(), 0, -1, -1};

    request.attr.exclude_kernel = 0;
    return pass_unless(try_open(request, detail), detail,
                       "time in the kernel, context switches and --off-cpu can be measured");
}

static int check_kernel_symbols(struct error *detail)
{
    FILE *file = procfs_open(KALLSYMS_PATH);
    struct kallsyms_line line = {0};

    if (!file)
        return error_set(detail, ENOENT,
                         "/proc/kallsyms cannot be read, so kernel functions have no "
                         "names; use a kernel built with CONFIG_KALLSYMS=y");
    /* The first few symbols may truly be at 0: they are offsets into per-CPU data. */
    for (int i = 0; i < 100 && !line.address && kallsyms_next(file, &line); i++) {
    }
    fclose(file);
    if (line.address)
        return pass_unless(0, detail, "/proc/kallsyms shows addresses");
    return error_set(
        detail, EACCES,
        "/proc/kallsyms hides its addresses, so kernel functions have no "
        "names; run 'sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1'");
}

static int check_whole_system(struct error *detail)
{
    struct cpus online;

    cpus_online(&online);
    int result =
        try_open((struct open_request){attr_dummy(), -1, cpus_next(&online, -1), -1}, detail);
    return pass_unless(result, detail, "-a is allowed; online CPUs: %s", cpus_format(&online).text);
}

static int check_tracepoints(struct error *detail)
{
    struct event_list list = {0};
    int result = event_list_parse(&list, "sched:sched_switch", detail);

    if (!result && list.events.items[0].problem)
        result = error_set(detail, ENOENT, "%s", list.events.items[0].reason.message);
    if (!result)
        result = try_open(
            (struct open_request){list.events.items[0].parts.items[0].attr, 0, -1, -1}, detail);
    event_list_free(&list);
    return pass_unless(result, detail, "sched:sched_switch opens");
}

static int check_locked_memory(struct error *detail)
{
    struct sample_rings rings = {0};
    struct notices notices = {0};
    struct cpus online;

    cpus_online(&online);
    int result = sample_rings_open(&rings, &(struct sampler_options){0}, &online, USUAL_RATE,
                                   &notices, detail);
    if (!result && notices.list.count && notices.list.items[0].kind != &notice_stack_copy_unsafe)
        result = error_set(detail, EPERM, "%s", notices.list.items[0].text);
    if (!result)
        error_describe(detail, "each CPU gets a ring of %zu KB, and stack copies of %u bytes",
                       rings.list.items[0].data_size / 1024, rings.stack_bytes);
    sample_rings_close(&rings);
    notices_free(&notices);
    return result;
}

static int check_sample_rate(struct error *detail)
{
    uint64_t limit = kernel_max_sample_rate();

    if (limit < USUAL_RATE)
        return error_set(detail, EINVAL,
                         "the kernel allows only %" PRIu64 " samples a second; run "
                         "'sudo sysctl kernel.perf_event_max_sample_rate=10000'",
                         limit);
    return pass_unless(0, detail, "the kernel allows %" PRIu64 " samples a second", limit);
}

static int check_descriptors(struct error *detail)
{
    struct rlimit limit = {0};
    struct cpus online;

    getrlimit(RLIMIT_NOFILE, &limit);
    cpus_online(&online);
    unsigned long long threads = limit.rlim_max / EVENTS_TO_ATTACH / cpus_count(&online);
    if (threads <= THREADS_TO_ATTACH)
        return error_set(detail, EMFILE,
                         "record can attach to only about %llu threads; run "
                         "'sudo prlimit --pid $$ --nofile=1048576'",
                         threads);
    return pass_unless(0, detail, "record can attach to about %llu threads", threads);
}

static const struct {
    const char *name;
    int (*run)(struct error *detail);
    enum check_status on_failure;
    bool (*applies)(void); /* NULL for always */
} checks[] = {
    {"access", check_access, CHECK_FAILED, NULL},
    {"software-counting", check_software_counting, CHECK_FAILED, NULL},
    {"software-sampling", check_software_sampling, CHECK_FAILED, NULL},
    {"hardware-counting", check_hardware_counting, CHECK_LIMITED, NULL},
    {"hardware-sampling", check_hardware_sampling, CHECK_LIMITED, NULL},
    {"hardware-cpus", explain_missed_cpus, CHECK_LIMITED, pmu_misses_cpus},
    {"kernel-version", explain_old_kernel, CHECK_LIMITED, kernel_is_old},
    {"kernel-mode", check_kernel_mode, CHECK_LIMITED, NULL},
    {"kernel-symbols", check_kernel_symbols, CHECK_LIMITED, NULL},
    {"whole-system", check_whole_system, CHECK_LIMITED, NULL},
    {"tracepoints", check_tracepoints, CHECK_LIMITED, NULL},
    {"locked-memory", check_locked_memory, CHECK_LIMITED, NULL},
    {"stack-copies", check_stack_copies, CHECK_LIMITED, sample_rings_may_warn},
    {"sample-rate", check_sample_rate, CHECK_LIMITED, NULL},
    {"descriptors", check_descriptors, CHECK_LIMITED, NULL},
};

/* Comes last, and only on ARM. */
static bool check_arm_cores(struct check *check)
{
    int result = arm_pmus_describe(&check->detail);

    check->name = "arm-core";
    check->pmu = NULL;
    check->status = result ? CHECK_LIMITED : CHECK_OK;
    return result != -ENODEV;
}

bool doctor_run(size_t index, struct check *check)
{
    for (size_t i = 0; i < ARRAY_COUNT(checks); i++) {
        if ((checks[i].applies && !checks[i].applies()) || index--)
            continue;
        *check = (struct check){.name = checks[i].name};
        if (checks[i].run(&check->detail))
            check->status = checks[i].on_failure;
        return true;
    }
    return index == 0 && check_arm_cores(check);
}
