#include "profiler/perf/event_check.h"

#include "notice/events.h"
#include "profiler/perf/diagnosis.h"

/* The members of the current group stay open, so that the kernel judges the group as a whole. */
struct held_counter {
    const struct pmu *pmu;
    int fd;
};

struct event_check {
    struct event_list *list;
    const struct cpus *whole_cpus;
    VEC(struct held_counter) held;
    bool out_of_memory;
};

static void release_held(struct event_check *check)
{
    while (check->held.count)
        perf_syscalls->close(check->held.items[--check->held.count].fd);
}

static bool is_refusal(int result)
{
    return result == -EINVAL || result == -EOPNOTSUPP;
}

static void exclude_kernel(struct perf_event_attr *attr, bool excluded)
{
    attr->exclude_kernel = attr->exclude_hv = excluded;
}

/* A clock counts the time in every mode regardless; only its samples are filtered. */
static bool counts_a_clock(const struct perf_event_attr *attr)
{
    return attr_is_clock(attr) && !attr->sample_period;
}

static bool knows_format_lost(void)
{
    struct open_request request = {attr_dummy(), 0, -1, -1};

    request.attr.read_format = FORMAT_LOST;
    return try_request(&request) != -EINVAL;
}

/* Opens, working around those differences between kernels that do not change what is counted. */
static int open_adapting(struct open_request *request)
{
    struct perf_event_attr *attr = &request->attr;
    int result;

    /* Recent kernels refuse a call chain to ordinary users unless both bits are set. */
    attr->exclude_callchain_kernel =
        attr->exclude_kernel && (attr->sample_type & PERF_SAMPLE_CALLCHAIN);
    result = open_request(request);
    if (result == -EINVAL && (attr->read_format & FORMAT_LOST) && !knows_format_lost()) {
        attr->read_format &= ~(uint64_t)FORMAT_LOST;
        result = open_request(request);
    }
    /* Precise events on x86, and every event on Apple's cores, must leave out guests. */
    if (result == -EOPNOTSUPP) {
        attr->exclude_guest = 1;
        int retried = open_request(request);
        if (retried >= 0)
            return retried;
        attr->exclude_guest = 0;
    }
    return result;
}

static void announce(struct event_check *check, struct event *event, const char *caveat,
                     const struct notice *notice)
{
    error_describe(&event->reason, "%s", caveat);
    check->out_of_memory |= notices_add(&check->list->notices, notice) != 0;
}

/* Cortex-A5, A8 and A9, and most uncore PMUs, refuse every exclude bit. */
static int retry_in_all_modes(struct event_check *check, struct event *event,
                              struct open_request *request, int failure)
{
    struct open_request plain = *request;
    struct error notice;

    exclude_kernel(&plain.attr, false);
    plain.attr.exclude_user = 0;
    int fd = open_adapting(&plain);
    if (fd < 0)
        return failure;

    *request = plain;
    error_describe(&notice, "%s includes both user and kernel mode: its PMU cannot tell them apart",
                   event->name);
    announce(check, event, "includes both user and kernel mode: its PMU cannot tell them apart",
             NOTICE(notice_modes_changed, .detail = notice.message));
    return fd;
}

static int retry_in_user_mode(struct event_check *check, struct event *event,
                              struct open_request *request)
{
    struct error cause;

    exclude_kernel(&request->attr, true);
    int fd = open_adapting(request);

    if (fd < 0 || counts_a_clock(&request->attr))
        return fd;
    diagnose_privilege("kernel mode needs", 1, &cause);
    announce(check, event, "user mode only",
             NOTICE(notice_user_mode_only, .detail = cause.message));
    return fd;
}

/* True if this user may count only with kernel mode excluded, and the PMU cannot exclude it. */
static bool cannot_exclude(const struct open_request *request)
{
    struct open_request simplest = {.tid = request->tid, .cpu = request->cpu, .group_fd = -1};
    const struct perf_event_attr *attr = &request->attr;

    if (!attr->exclude_kernel || attr->type == PERF_TYPE_SOFTWARE)
        return false;
    /* Cycles, which every core has, stand in for an event that might be refused for itself. */
    if (!attr_is_for_cores(attr))
        simplest.attr = (struct perf_event_attr){.type = attr->type, .config = attr->config};
    if (try_request(&simplest) != -EACCES)
        return false;
    exclude_kernel(&simplest.attr, true);

    int fd = open_adapting(&simplest);
    if (fd >= 0)
        perf_syscalls->close(fd);
    return is_refusal(fd);
}

static bool may_measure_kernel(void)
{
    struct open_request request = {attr_dummy(), 0, -1, -1};

    exclude_kernel(&request.attr, false);
    return try_request(&request) == 0;
}

/* On AMD, the kernel hands precise events to Instruction-Based Sampling. */
static bool goes_to_ibs(const struct event_list *list, const struct perf_event_attr *attr)
{
    const struct pmu *op = pmus_find(&list->pmus, "ibs_op"),
                     *fetch = pmus_find(&list->pmus, "ibs_fetch");

    return (op && (attr->precise_ip || attr->type == op->type)) ||
           (fetch && attr->type == fetch->type);
}

/* Returns a descriptor, or a negative errno with `error` set. */
static int open_with_fallbacks(struct event_check *check, struct event *event,
                               struct open_request *request, struct error *error)
{
    int fd = open_adapting(request);
    bool fell_back = fd == -EACCES && !event->modes_chosen && !request->attr.exclude_kernel;

    if (fell_back && event->kernel_only) {
        struct open_request harmless = {attr_dummy(), request->tid, request->cpu, -1};

        int result = try_request(&harmless);
        if (result)
            return diagnose_open(&harmless, result, error);
        return diagnose_privilege("it happens only in kernel mode, which needs", 1, error);
    }
    if (fell_back)
        fd = retry_in_user_mode(check, event, request);
    else if (is_refusal(fd) && event->modes_chosen)
        fd = retry_in_all_modes(check, event, request, fd);
    if (is_refusal(fd) && request->attr.exclude_kernel && !may_measure_kernel() &&
        goes_to_ibs(check->list, &request->attr))
        return diagnose_privilege(
            "AMD's precise sampling (IBS) cannot leave out kernel mode, which needs", 1, error);
    if (is_refusal(fd) && cannot_exclude(request))
        return diagnose_privilege("its PMU cannot leave out kernel mode, which needs", 1, error);
    return fd < 0 ? diagnose_open(request, fd, error) : fd;
}

/* With the P modifier, takes the highest precision that opens. */
static int open_most_precise(struct event_check *check, struct event *event,
                             struct open_request *request, struct error *error)
{
    bool may_be_precise =
        event->most_precise && request->attr.sample_period && event_takes_counter(event);

    for (unsigned level = may_be_precise ? 3 : 0; level > 0; level--) {
        struct open_request precise = *request;

        precise.attr.precise_ip = level;
        int fd = open_with_fallbacks(check, event, &precise, error);
        if (fd >= 0) {
            *request = precise;
            return fd;
        }
    }
    return open_with_fallbacks(check, event, request, error);
}

/* From Ice Lake on, Intel's topdown-* events are not counters but shares of the event "slots". */
static int explain_topdown(const struct event_list *list, const struct event *event,
                           const struct open_request *request, int failure, struct error *error)
{
    const struct perf_event_attr *attr = &request->attr;
    bool is_metric = (attr->config & ~UINT64_C(0x700)) == 0x8000;
    struct pmu_alias alias;

    vec_for_each(pmu, &list->pmus.list) {
        if (is_metric && is_refusal(failure) && pmu->type == attr->type &&
            pmu_find_alias(pmu, "slots", &alias))
            return error_set(error, EINVAL,
                             "it can only be counted, in a group that slots leads; run \"pmcprof "
                             "stat -e '{slots,%s}'\"",
                             event->name);
    }
    return failure;
}

static int first_cpu(const struct event_check *check, const struct event_part *part)
{
    if (part->pmu && (check->whole_cpus || part->needs_cpu))
        return cpus_next(&part->pmu->cpus, -1);
    return check->whole_cpus ? cpus_next(check->whole_cpus, -1) : -1;
}

static int settle_part(struct event_check *check, struct event *event, struct event_part *part,
                       struct error *error)
{
    struct open_request request = {part->attr, check->whole_cpus ? -1 : 0, first_cpu(check, part),
                                   -1};

    if (part->pmu && part->pmu->is_uncore && !check->whole_cpus)
        return error_set(error, EINVAL,
                         "the PMU %s is shared by several CPUs and cannot follow a "
                         "process; measure the whole system with -a",
                         part->pmu->name);
    vec_for_each(held, &check->held) {
        if (held->pmu == part->pmu && request.group_fd < 0)
            request.group_fd = held->fd;
    }
    /* ARM leaves a disabled leader out of its check of a group, unless exec will enable it. */
    request.attr.disabled = request.attr.enable_on_exec = request.group_fd < 0;

    int fd = open_most_precise(check, event, &request, error);
    if (fd < 0)
        return explain_topdown(check->list, event, &request, fd, error);
    part->attr = request.attr;
    part->attr.size = sizeof(part->attr);
    part->attr.disabled = part->attr.enable_on_exec = 0;
    if (vec_push(&check->held, (struct held_counter){part->pmu, fd})) {
        perf_syscalls->close(fd);
        check->out_of_memory = true;
    }
    return 0;
}

static void note_partial(struct event_check *check, struct event *event)
{
    struct cpus cpus;
    struct error caveat, notice;

    event_cpus(event, &cpus);
    if (check->whole_cpus && cpus_include(&cpus, check->whole_cpus))
        return;
    error_describe(&caveat, "counts only on CPUs %s", cpus_format(&cpus).text);
    error_describe(&notice, "%s %s; time on the others is left out", event->name, caveat.message);
    announce(check, event, caveat.message, NOTICE(notice_modes_changed, .detail = notice.message));
}

/* An event that one kind of core lacks is still counted on the others. */
static void settle_event(struct event_check *check, struct event *event)
{
    struct error error;
    size_t kept = 0;
    int problem = 0;

    if (event->kernel_only && event->parts.items[0].attr.exclude_kernel) {
        event_refuse(event, EINVAL,
                     "it happens only in kernel mode, so it would read 0 in user "
                     "mode; leave out the modifier");
        return;
    }
    vec_for_each(part, &event->parts) {
        int result = settle_part(check, event, part, &error);

        if (result)
            problem = result;
        else
            event->parts.items[kept++] = *part;
    }
    if (!kept) {
        event->problem = problem;
        event->reason = error;
        return;
    }
    if (event->modes_chosen && counts_a_clock(&event->parts.items[0].attr))
        error_describe(&event->reason, "includes both user and kernel mode: a counted clock cannot "
                                       "tell them apart; 'pmcprof record' can");
    event->partial |= kept < event->parts.count;
    event->parts.count = kept;
    if (event->partial && event->parts.items[0].pmu)
        note_partial(check, event);
}

int event_check_settle(struct event_list *list, const struct cpus *whole_cpus)
{
    struct event_check check = {.list = list, .whole_cpus = whole_cpus};
    unsigned group = 0;

    vec_for_each(event, &list->events) {
        if (!event->group || event->group != group)
            release_held(&check);
        group = event->group;
        if (!event->problem)
            settle_event(&check, event);
    }
    release_held(&check);
    vec_free(&check.held);
    return check.out_of_memory ? -ENOMEM : 0;
}
