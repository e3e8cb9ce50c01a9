#include "profiler/event/arm_lookup.h"

#include <inttypes.h>

#include "notice/events.h"
#include "profiler/event/arm/pmu.h"

#define CODE_CYCLES 0x11
#define KERNEL_CYCLE_COUNTER 0xff /* the ARMv7 drivers' code for the dedicated counter */

#define GENERIC(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define CACHE(cache, operation, result)                                                          \
    PERF_TYPE_HW_CACHE, (PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
                         PERF_COUNT_HW_CACHE_RESULT_##result << 16)

/* What a generic event means, for when the driver cannot say. The first that a core has wins. */
static const struct {
    uint32_t type;
    uint32_t config;
    const char *names[3];
} meanings[] = {
    {GENERIC(INSTRUCTIONS), {"inst_retired", "inst_renamed"}},
    {GENERIC(CACHE_REFERENCES), {"l1d_cache"}},
    {GENERIC(CACHE_MISSES), {"l1d_cache_refill"}},
    {GENERIC(BRANCH_INSTRUCTIONS), {"pc_write_retired", "pc_write_spec"}},
    {GENERIC(BRANCH_MISSES), {"br_mis_pred"}},
    {GENERIC(BUS_CYCLES), {"bus_cycles"}},
    {GENERIC(STALLED_CYCLES_FRONTEND), {"stall_icache", "stall_issue_empty"}},
    {GENERIC(STALLED_CYCLES_BACKEND), {"stall_dispatch"}},
    {CACHE(L1D, READ, ACCESS), {"l1d_cache_rd", "l1d_cache"}},
    {CACHE(L1D, READ, MISS), {"l1d_cache_refill_rd", "l1d_cache_refill"}},
    {CACHE(L1D, WRITE, ACCESS), {"l1d_cache_wr", "l1d_cache"}},
    {CACHE(L1D, WRITE, MISS), {"l1d_cache_refill_wr", "l1d_cache_refill"}},
    {CACHE(L1I, READ, ACCESS), {"l1i_cache", "l1i_access"}},
    {CACHE(L1I, READ, MISS), {"l1i_cache_refill"}},
    {CACHE(LL, READ, ACCESS), {"l2d_cache_rd", "l2d_cache", "l2_access"}},
    {CACHE(LL, READ, MISS), {"l2d_cache_refill_rd", "l2d_cache_refill", "l2_miss"}},
    {CACHE(LL, WRITE, ACCESS), {"l2d_cache_wr", "l2d_cache", "l2_access"}},
    {CACHE(LL, WRITE, MISS), {"l2d_cache_refill_wr", "l2d_cache_refill", "l2_miss"}},
    {CACHE(DTLB, READ, MISS), {"l1d_tlb_refill_rd", "l1d_tlb_refill"}},
    {CACHE(DTLB, WRITE, MISS), {"l1d_tlb_refill_wr", "l1d_tlb_refill"}},
    {CACHE(ITLB, READ, MISS), {"l1i_tlb_refill"}},
    {CACHE(BPU, READ, ACCESS), {"br_pred"}},
    {CACHE(BPU, READ, MISS), {"br_mis_pred"}},
};

static const struct arm_event *meaning_on(const struct arm_core *core,
                                          const struct perf_event_attr *attr)
{
    for (size_t i = 0; i < ARRAY_COUNT(meanings); i++) {
        if (meanings[i].type != attr->type || meanings[i].config != attr->config)
            continue;
        for (size_t j = 0; j < ARRAY_COUNT(meanings[i].names) && meanings[i].names[j]; j++) {
            const struct arm_event *known = arm_event_by_name(core, meanings[i].names[j]);

            if (arm_core_has(core, known))
                return known;
        }
    }
    return NULL;
}

static int explain_absence(const struct arm_core *core, const struct arm_event *missing,
                           struct error *reason)
{
    if (!arm_event_is_architected(missing))
        return error_set(reason, ENOENT,
                         "%s belongs to other cores; 'pmcprof list --core %s' shows this one's",
                         missing->name, core->name);

    const struct arm_event *instead = arm_event_substitute(core, missing);
    if (!instead)
        return error_set(reason, ENOENT,
                         "the %s does not implement %s (0x%02x), which would read 0; "
                         "'pmcprof list --core %s' shows what it has",
                         core->name, missing->name, missing->code, core->name);
    return error_set(reason, ENOENT,
                     "the %s does not implement %s (0x%02x), which would read 0; "
                     "the nearest is %s (0x%02x)",
                     core->name, missing->name, missing->code, instead->name, instead->code);
}

/* Cycles go to the dedicated counter, which leaves the general ones free. */
static int add_known(struct event_list *list, const struct pmu *pmu, const struct arm_event *known,
                     struct event *event)
{
    if (known->code != CODE_CYCLES)
        return event_add_core_parts(list, event, pmu, PERF_TYPE_RAW, known->code);
    snprintf(event->unit, sizeof(event->unit), "cycles");
    return event_add_core_parts(list, event, pmu, GENERIC(CPU_CYCLES));
}

int arm_lookup(struct event_list *list, const struct pmu *pmu, const char *name,
               struct event *event, struct error *error)
{
    struct error reason;
    struct arm_pmu arm;
    int problem = 0;

    if (!arm_event_by_name(NULL, name))
        return 0;
    vec_for_each(each, &list->pmus.list) {
        if ((pmu && each != pmu) || !arm_pmu_identify(each, &arm) || !arm.core)
            continue;

        const struct arm_event *known = arm_event_by_name(arm.core, name);
        if (!arm_core_has(arm.core, known))
            problem = explain_absence(arm.core, known, &reason);
        else if (add_known(list, each, known, event))
            return error_no_memory(error);
    }
    if (problem && !event->parts.count)
        event_refuse(event, -problem, "%s", reason.message);
    return problem || event->parts.count;
}

int arm_lookup_foreign(const struct event_list *list, const char *name, struct event *event)
{
    if (!arm_event_by_name(NULL, name))
        return 0;
    if (list->pmus.core_count)
        event_refuse(event, ENOENT,
                     "it is an event of some ARMv7 cores, and not known on this CPU; "
                     "'pmcprof list' shows those that are");
    else
        event->problem = pmus_explain_absence(&event->reason);
    return 1;
}

static int warn(struct event_list *list, struct event *event, const struct error *caveat)
{
    event->reason = *caveat;
    return notices_add(&list->notices, NOTICE(notice_event_caveat, .subject = event->name,
                                              .detail = caveat->message));
}

/* Each review returns 0, with `remark` set for a warning, or fails with the reason in it. */
static int review_code(const struct arm_pmu *arm, uint64_t code, struct error *remark)
{
    if (code >> arm->code_bits)
        return error_set(remark, EINVAL,
                         "0x%" PRIx64 " is wider than the %u-bit event field of %s, and the "
                         "kernel would count 0x%02x instead; check the code",
                         code, arm->code_bits, arm->pmu->name,
                         (unsigned)(code & ((1U << arm->code_bits) - 1)));
    if (!arm->core || code == KERNEL_CYCLE_COUNTER)
        return 0;

    const struct arm_event *known = arm_event_by_code(arm->core, code);
    if (known)
        return arm_core_has(arm->core, known) ? 0 : explain_absence(arm->core, known, remark);
    error_describe(remark, "0x%02x is not a known event of the %s, and may read 0", (unsigned)code,
                   arm->core->name);
    return 0;
}

static int review_generic(const struct arm_pmu *arm, struct event_part *part, struct error *remark)
{
    struct perf_event_attr *attr = &part->attr;

    if (!arm_pmu_has_wrong_driver(arm) ||
        (attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES))
        return 0;
    if (!arm->core) {
        error_describe(remark,
                       "its code comes from %s, another core's driver; see 'pmcprof doctor'",
                       arm->pmu->name);
        return 0;
    }

    const struct arm_event *known = meaning_on(arm->core, attr);
    if (!known)
        return error_set(remark, ENOENT,
                         "the %s has no such event; 'pmcprof list --core %s' shows what it has",
                         arm->core->name, arm->core->name);
    attr->type = arm->pmu->type;
    attr->config = known->code;
    part->needs_cpu = false;
    error_describe(remark, "counted as %s (0x%02x): the core is a %s, but its driver is %s",
                   known->name, known->code, arm->core->name, arm->pmu->name);
    return 0;
}

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* A part names its PMU only where that does not cover every CPU. */
static const struct pmu *pmu_of(const struct event_list *list, const struct event_part *part)
{
    vec_for_each(pmu, &list->pmus.list) {
        bool takes_it = is_generic(&part->attr) || part->attr.type == PERF_TYPE_RAW ||
                        part->attr.type == pmu->type;

        if (pmu->is_core && takes_it && (!part->pmu || part->pmu == pmu))
            return pmu;
    }
    return NULL;
}

static int review_part(const struct event_list *list, struct event_part *part, struct error *remark)
{
    const struct pmu *pmu = pmu_of(list, part);
    struct arm_pmu arm;

    remark->message[0] = 0;
    if (!pmu || !arm_pmu_identify(pmu, &arm))
        return 0;
    if (part->attr.exclude_host && arm_pmu_is_32_bit(pmu))
        return error_set(remark, EOPNOTSUPP,
                         "its driver cannot tell guests from the host; leave out G");
    /* The driver of a later core takes the exclude bits, which this hardware then ignores. */
    if (arm.core && !arm.core->filters_modes && arm.driver && arm.driver->filters_modes &&
        (part->attr.exclude_user || part->attr.exclude_kernel))
        return error_set(remark, EOPNOTSUPP,
                         "the %s cannot tell user from kernel mode; leave out the modifier",
                         arm.core->name);
    return is_generic(&part->attr) ? review_generic(&arm, part, remark)
                                   : review_code(&arm, part->attr.config, remark);
}

int arm_review(struct event_list *list, struct event *event)
{
    struct error remark;
    size_t kept = 0;
    int problem = 0;

    vec_for_each(part, &event->parts) {
        problem = review_part(list, part, &remark);
        if (problem)
            continue;
        event->parts.items[kept++] = *part;
        if (remark.message[0] && warn(list, event, &remark))
            return -ENOMEM;
    }
    event->parts.count = kept;
    if (problem && !kept)
        event_refuse(event, -problem, "%s", remark.message);
    return 0;
}
