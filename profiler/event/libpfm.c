#include "profiler/event/libpfm.h"

#if HAVE_PFM
#include <perfmon/pfmlib_perf_event.h>
#include <pthread.h>

static bool is_ready;

static void initialize(void)
{
    is_ready = pfm_initialize() == PFM_SUCCESS;
}

static bool ready(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, initialize);
    return is_ready;
}

/* Its "perf" pseudo-PMUs repeat the generic names and the tracepoints. */
static bool is_hardware(pfm_pmu_t id, pfm_pmu_info_t *pmu)
{
    *pmu = (pfm_pmu_info_t){.size = sizeof(*pmu)};
    return pfm_get_pmu_info(id, pmu) == PFM_SUCCESS && pmu->is_present &&
           pmu->type != PFM_PMU_TYPE_OS_GENERIC;
}

static bool describe(int index, pfm_event_info_t *info)
{
    *info = (pfm_event_info_t){.size = sizeof(*info)};
    return pfm_get_event_info(index, PFM_OS_NONE, info) == PFM_SUCCESS;
}

int libpfm_lookup(struct event_list *list, const char *name, struct event *event,
                  struct error *error)
{
    struct perf_event_attr full = {.size = sizeof(full)};
    pfm_perf_encode_arg_t encoding = {.attr = &full, .size = sizeof(encoding)};
    pfm_event_info_t info;
    pfm_pmu_info_t model;

    if (!ready())
        return 0;
    int result = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding);
    if (result == PFM_ERR_UMASK || result == PFM_ERR_ATTR || result == PFM_ERR_ATTR_VAL)
        return error_set(error, EINVAL, "%s: %s; 'pmcprof list %.*s' shows its forms", name,
                         pfm_strerror(result), (int)strcspn(name, ":"), name);
    if (result != PFM_SUCCESS || !describe(encoding.idx, &info) || !is_hardware(info.pmu, &model))
        return 0;

    const struct pmu *owner = NULL;
    vec_for_each(pmu, &list->pmus.list) {
        if (pmu->type == full.type)
            owner = pmu;
    }
    struct perf_event_attr attr = {
        .type = full.type, .config = full.config, .config1 = full.config1, .config2 = full.config2};
    return event_add_part(list, event, owner, &attr) ? error_no_memory(error) : 1;
}

static int add_name(struct names *names, struct names *descriptions, const char *event,
                    const char *mask, const char *description)
{
    char name[256];

    snprintf(name, sizeof(name), "%s%s%s", event, mask ? ":" : "", mask ? mask : "");
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return names_add(descriptions, description ? description : "") ? -ENOMEM
                                                                   : names_add(names, name);
}

/* An event with unit masks is listed once for each. */
static int add_event(int index, struct names *names, struct names *descriptions)
{
    pfm_event_info_t info;
    size_t before = names->list.count;

    if (!describe(index, &info))
        return 0;
    for (int i = 0; i < info.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof(mask)};

        if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
            mask.type == PFM_ATTR_UMASK &&
            add_name(names, descriptions, info.name, mask.name, mask.desc))
            return -ENOMEM;
    }
    return names->list.count > before ? 0
                                      : add_name(names, descriptions, info.name, NULL, info.desc);
}

int libpfm_names(struct names *names, struct names *descriptions)
{
    pfm_pmu_info_t model;

    for (int id = PFM_PMU_NONE; ready() && id < PFM_PMU_MAX; id++) {
        if (!is_hardware((pfm_pmu_t)id, &model) || model.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int index = model.first_event; index != -1; index = pfm_get_event_next(index))
            if (add_event(index, names, descriptions))
                return -ENOMEM;
    }
    return 0;
}

#else

int libpfm_lookup(struct event_list *list, const char *name, struct event *event,
                  struct error *error)
{
    (void)list, (void)name, (void)event, (void)error;
    return 0;
}

int libpfm_names(struct names *names, struct names *descriptions)
{
    (void)names, (void)descriptions;
    return 0;
}

#endif
