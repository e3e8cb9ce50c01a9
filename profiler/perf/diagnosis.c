#include "profiler/perf/diagnosis.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/resource.h>

#include "os/kernel.h"
#include "os/status.h"

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif

#define LOWER_PARANOID "run with sudo, or run 'sudo sysctl kernel.perf_event_paranoid=%d'"

int paranoid_level(void)
{
    return (int)procfs_number(2, SYSCTL_DIRECTORY "perf_event_paranoid");
}

static struct task_status own_status(void)
{
    struct task_status status;

    task_status_read(TASK_SELF, &status);
    return status;
}

/* Capabilities count only in the first user namespace, which maps every id. */
static bool has_capability(int capability)
{
    char map[128];

    if (!procfs_text(map, sizeof(map), "/proc/self/uid_map") && !strstr(map, "4294967295"))
        return false;
    return own_status().capabilities >> capability & 1;
}

static bool opens(const struct open_request *request)
{
    return try_request(request) == 0;
}

static bool dummy_opens(int32_t tid, int cpu)
{
    struct open_request request = {attr_dummy(), tid, cpu, -1};

    request.attr.disabled = 1;
    return opens(&request);
}

static int blame_security_module(struct error *error)
{
    return error_set(error, EACCES,
                     "a security module (SELinux, AppArmor or lockdown) forbids it; "
                     "'sudo dmesg | grep -iE \"avc|apparmor|lockdown\"' shows the rule to change");
}

int diagnose_privilege(const char *need, int level, struct error *error)
{
    int paranoid = paranoid_level();

    if (paranoid <= level || has_capability(CAP_SYS_ADMIN) || has_capability(CAP_PERFMON))
        return blame_security_module(error);
    return error_set(error, EACCES,
                     "%s perf_event_paranoid %d or lower, and it is %d; " LOWER_PARANOID, need,
                     level, paranoid, level);
}

/* Not even the most harmless event opens. */
static int diagnose_ban(int level_needed, int failure, struct error *error)
{
    int paranoid = paranoid_level();

    if (failure == -EACCES && paranoid > 2 && !has_capability(CAP_SYS_ADMIN))
        return error_set(error, EACCES,
                         "perf_event_paranoid is %d%s, which forbids all profiling "
                         "without CAP_SYS_ADMIN (CAP_PERFMON is not enough); " LOWER_PARANOID,
                         paranoid,
                         paranoid == 3   ? " (Debian's default)"
                         : paranoid == 4 ? " (Ubuntu's default)"
                                         : "",
                         level_needed);
    if (own_status().seccomp_mode == SECCOMP_MODE_FILTER)
        return error_set(
            error, EPERM,
            "a seccomp filter blocks perf_event_open, as containers do by "
            "default; start the container with '--cap-add PERFMON' (older Docker: "
            "'--cap-add SYS_ADMIN'), or add the call to the service's SystemCallFilter");
    if (failure == -ENOSYS)
        return error_set(error, ENOSYS,
                         "this kernel, emulator or sandbox has no perf_event_open; "
                         "use a kernel built with CONFIG_PERF_EVENTS=y");
    return blame_security_module(error);
}

static int diagnose_denial(const struct open_request *request, int failure, struct error *error)
{
    if (!dummy_opens(0, -1))
        return diagnose_ban(request->tid == -1 ? 0 : 2, failure, error);
    if (request->tid == -1 && !dummy_opens(-1, request->cpu))
        return diagnose_privilege("measuring whole CPUs needs", 0, error);
    if (request->tid > 0 && !dummy_opens(request->tid, -1))
        return error_set(error, EACCES,
                         "no right to observe process %d: it is another user's, or "
                         "it changed its privileges; run with sudo",
                         request->tid);
    if (!request->attr.exclude_kernel && paranoid_level() > 1)
        return diagnose_privilege("kernel mode needs", 1, error);
    if (request->attr.type == PERF_TYPE_TRACEPOINT)
        return diagnose_privilege("this tracepoint needs", -1, error);
    if (!has_capability(CAP_SYS_ADMIN) && !has_capability(CAP_PERFMON))
        return error_set(error, EACCES, "the kernel keeps this event for root; run with sudo");
    return blame_security_module(error);
}

static bool lacks_core_pmu(void)
{
    struct pmus pmus;
    bool lacks = !pmus_load(&pmus) && !pmus.core_count;

    pmus_free(&pmus);
    return lacks;
}

/* As AMD's IBS does before Linux 6.2. */
static bool opens_on_whole_cpu(struct open_request request)
{
    struct cpus online;

    cpus_online(&online);
    request.tid = -1;
    request.cpu = request.cpu < 0 ? cpus_next(&online, -1) : request.cpu;
    request.attr.disabled = 1;
    request.attr.inherit = request.attr.enable_on_exec = 0;
    return opens(&request);
}

/* Retries with one feature after another left out, to find the one that the kernel refuses. */
static int diagnose_refusal(struct open_request request, int failure, struct error *error)
{
    struct perf_event_attr *attr = &request.attr;
    bool was_grouped = request.group_fd >= 0;

    if (attr->freq && attr->sample_freq > kernel_max_sample_rate())
        return error_set(error, ERANGE,
                         "the kernel has just lowered its limit to %" PRIu64
                         " samples a second; ask for no more, or run 'sudo sysctl "
                         "kernel.perf_event_max_sample_rate=%" PRIu64 "'",
                         kernel_max_sample_rate(), (uint64_t)attr->sample_freq);
    request.group_fd = -1;
    if (was_grouped && opens(&request))
        return error_set(
            error, EINVAL,
            "its group is too large for the PMU's counters, or spans two "
            "PMUs; split the group, or leave out the braces so that the events take turns");
    if (request.tid != -1 && attr->sample_period && opens_on_whole_cpu(request))
        return error_set(
            error, EOPNOTSUPP,
            "on this kernel its PMU cannot follow a process; measure the whole system with -a%s",
            attr->precise_ip ? ", or leave out the p modifiers" : "");
    if (attr->context_switch) {
        attr->context_switch = 0;
        if (opens(&request))
            return error_set(
                error, EOPNOTSUPP,
                "this kernel does not report context switches; use Linux 4.3 or later");
    }
    if (attr->use_clockid) {
        attr->use_clockid = attr->clockid = 0;
        if (opens(&request))
            return error_set(error, EOPNOTSUPP,
                             "this kernel cannot stamp samples with the monotonic clock; use Linux "
                             "4.1 or later, or count with 'pmcprof stat'");
    }
    if (attr->exclude_guest || attr->exclude_host) {
        attr->exclude_guest = attr->exclude_host = 0;
        if (opens(&request))
            return error_set(error, EOPNOTSUPP,
                             "its PMU cannot tell guests from the host; leave out H and G");
    }
    if (attr->precise_ip) {
        attr->precise_ip = 0;
        if (opens(&request))
            return error_set(error, EOPNOTSUPP,
                             "the PMU cannot be that precise about this event; "
                             "give fewer p modifiers, or none");
    }
    if (attr->sample_regs_user) {
        attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
        attr->sample_regs_user = attr->sample_stack_user = 0;
        if (opens(&request))
            return error_set(error, EOPNOTSUPP,
                             "this kernel cannot copy user stacks; use "
                             "'--call-graph fp'");
    }
    if (attr->sample_period) {
        attr->sample_period = attr->sample_type = attr->freq = 0;
        if (opens(&request))
            return error_set(error, NO_INTERRUPT,
                             "its PMU counts but cannot sample: it has no overflow interrupt");
    }
    if (attr_is_for_cores(attr) && lacks_core_pmu())
        return pmus_explain_absence(error);
    if (attr_is_for_cores(attr))
        return error_set(error, -failure,
                         "this CPU's PMU does not have the event; 'pmcprof list' "
                         "shows those it has");
    return error_set(error, -failure,
                     "the kernel does not accept the event (%s); 'pmcprof list' "
                     "shows those it does",
                     strerror(-failure));
}

static unsigned long long limit_of(int resource)
{
    struct rlimit limit = {0};

    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

int diagnose_open(const struct open_request *request, int failure, struct error *error)
{
    switch (-failure) {
    case EACCES:
    case EPERM:
    case ENOSYS:
        return diagnose_denial(request, failure, error);
    case ESRCH:
        return error_set(error, ESRCH,
                         "there is no process or thread %d, or it has exited; "
                         "'ps -eLf' lists them",
                         request->tid);
    case EMFILE:
        return error_set(
            error, EMFILE,
            "out of file descriptors: each event takes one for each thread "
            "and CPU, and the limit is %llu; run 'sudo prlimit --pid $$ --nofile=1048576', "
            "or ask for fewer events",
            limit_of(RLIMIT_NOFILE));
    case ENFILE:
        return error_set(error, ENFILE,
                         "the system is out of file descriptors; raise fs.file-max "
                         "with sysctl");
    case ENOMEM:
        return error_no_memory(error);
    case EBUSY:
        return error_set(error, EBUSY, "another program has exclusive use of the PMU; stop it");
    default:
        break;
    }

    struct cpus online;
    cpus_online(&online);
    if (request->cpu >= 0 && !cpus_has(&online, request->cpu))
        return error_set(error, ENODEV, "CPU %d is offline or does not exist; choose from %s",
                         request->cpu, cpus_format(&online).text);
    return diagnose_refusal(*request, failure, error);
}

int diagnose_map(int failure, size_t bytes, struct error *error)
{
    if (failure == -EPERM)
        return error_set(error, EPERM,
                         "locked memory is limited (ulimit -l is %llu KB, and all of a "
                         "user's profilers share perf_event_mlock_kb); run 'sudo sysctl "
                         "kernel.perf_event_mlock_kb=%zu'",
                         limit_of(RLIMIT_MEMLOCK) / 1024,
                         bytes / 1024 +
                             (size_t)procfs_number(516, SYSCTL_DIRECTORY "perf_event_mlock_kb"));
    if (failure == -ENOMEM)
        return error_set(error, ENOMEM,
                         "the kernel has no memory for rings of %zu KB; free some, or "
                         "ask for less with -m",
                         bytes / 1024);
    return error_set(error, -failure,
                     "the kernel refuses to map a ring (%s); 'pmcprof doctor' tries "
                     "each step",
                     strerror(-failure));
}
