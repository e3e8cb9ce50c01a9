#include "os/pmu.h"

#include <ctype.h>
#include <strings.h>

#include "internal/buffer.h"

/* True when the file exists, even if every CPU in it is offline. */
static bool read_cpus(struct pmu *pmu, const char *file, const struct cpus *online)
{
    char text[4096];

    if (procfs_text(text, sizeof(text), PMU_DIRECTORY "/%s/%s", pmu->name, file))
        return false;
    cpus_parse(text, &pmu->cpus);
    for (size_t i = 0; i < ARRAY_COUNT(online->bits); i++)
        pmu->cpus.bits[i] &= online->bits[i];
    return true;
}

static int add_pmu(struct pmus *pmus, const char *name, const struct cpus *online)
{
    int64_t type = procfs_number(-1, PMU_DIRECTORY "/%s/type", name);
    struct pmu pmu = {.type = (uint32_t)type, .cpus = *online};

    snprintf(pmu.name, sizeof(pmu.name), "%s", name);
    pmu.lists_cpus = read_cpus(&pmu, "cpus", online);
    /* x86 has no list unless it is hybrid, and ARM none before Linux 4.9. */
    pmu.is_core = pmu.lists_cpus || strcmp(name, "cpu") == 0 || strncasecmp(name, "armv", 4) == 0;
    pmu.is_uncore = !pmu.is_core && read_cpus(&pmu, "cpumask", online);
    if (type < 0 || !cpus_count(&pmu.cpus))
        return 0;
    pmus->core_count += pmu.is_core;
    return vec_push(&pmus->list, pmu);
}

int pmus_load(struct pmus *pmus)
{
    struct names names;
    struct cpus online, covered;
    int result = procfs_list(&names, PMU_DIRECTORY) == -ENOMEM ? -ENOMEM : 0;

    *pmus = (struct pmus){0};
    cpus_online(&online);
    for (size_t i = 0; !result && i < names.list.count; i++)
        result = add_pmu(pmus, names.list.items[i], &online);
    names_free(&names);
    pmus_core_cpus(pmus, &covered);
    pmus->misses_cpus = pmus->core_count && !cpus_include(&covered, &online);
    if (result)
        pmus_free(pmus);
    return result;
}

void pmus_core_cpus(const struct pmus *pmus, struct cpus *cpus)
{
    *cpus = (struct cpus){0};
    vec_for_each(pmu, &pmus->list) {
        if (pmu->is_core)
            cpus_add_all(cpus, &pmu->cpus);
    }
}

void pmus_free(struct pmus *pmus)
{
    vec_free(&pmus->list);
    pmus->core_count = 0;
}

static bool is_virtual_machine(void)
{
    char text[4096];

    procfs_field(text, sizeof(text), "flags", "/proc/cpuinfo");
    if (strstr(text, "hypervisor"))
        return true;
    procfs_text(text, sizeof(text), "/proc/device-tree/compatible");
    return strstr(text, "dummy-virt");
}

int pmus_explain_absence(struct error *error)
{
    char text[8];

    if (is_virtual_machine())
        return error_set(
            error, ENOENT,
            "this virtual machine has no hardware PMU; use cpu-clock, "
            "or give it one (QEMU: '-cpu host,pmu=on'; in a cloud, an instance type with a PMU)");
    if (!procfs_text(text, sizeof(text), "/proc/device-tree/compatible"))
        return error_set(error, ENOENT,
                         "the kernel has no hardware PMU; use cpu-clock, or add a pmu "
                         "node to the device tree and build with CONFIG_HW_PERF_EVENTS=y");
    return error_set(error, ENOENT,
                     "the kernel has no hardware PMU for this CPU; use cpu-clock, and "
                     "see 'sudo dmesg | grep -iE \"pmu|perf\"' for the cause");
}

const struct pmu *pmus_find(const struct pmus *pmus, const char *name)
{
    vec_for_each(pmu, &pmus->list) {
        if (strcasecmp(pmu->name, name) == 0)
            return pmu;
    }
    return NULL;
}

int pmu_alias_names(const struct pmu *pmu, struct names *names)
{
    int result = procfs_list(names, PMU_DIRECTORY "/%s/events", pmu->name);
    size_t kept = 0;

    /* NAME.scale, NAME.unit and the like describe NAME. */
    vec_for_each(name, &names->list) {
        if (strchr(*name, '.'))
            free(*name);
        else
            names->list.items[kept++] = *name;
    }
    names->list.count = kept;
    return result == -ENOMEM ? result : 0;
}

bool pmu_find_alias(const struct pmu *pmu, const char *name, struct pmu_alias *alias)
{
    struct names names;
    char scale[64];

    pmu_alias_names(pmu, &names);
    const char *file = names_find(&names, name);
    bool found = file && !procfs_text(alias->terms, sizeof(alias->terms),
                                      PMU_DIRECTORY "/%s/events/%s", pmu->name, file);
    if (found) {
        procfs_text(alias->unit, sizeof(alias->unit), PMU_DIRECTORY "/%s/events/%s.unit", pmu->name,
                    file);
        procfs_text(scale, sizeof(scale), PMU_DIRECTORY "/%s/events/%s.scale", pmu->name, file);
        alias->scale = strtod(scale, NULL);
    }
    names_free(&names);
    return found;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    if (strcasecmp(name, "config") == 0)
        return &attr->config;
    if (strcasecmp(name, "config1") == 0)
        return &attr->config1;
    return strcasecmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* A field's layout is a word and its bits, as in "config:0-7,32-35", filled from the lowest up. */
static int set_field(const struct pmu *pmu, const char *field, uint64_t value,
                     struct perf_event_attr *attr, struct error *error)
{
    char layout[128];
    struct cpus bits; /* the same syntax as a list of CPUs */

    procfs_text(layout, sizeof(layout), PMU_DIRECTORY "/%s/format/%s", pmu->name, field);
    char *list = layout + strcspn(layout, ":");
    if (*list)
        *list++ = 0;

    __u64 *word = config_word(attr, layout);
    if (!word || !cpus_parse(list, &bits) || cpus_next(&bits, 63) >= 0)
        return error_set(error, EINVAL,
                         "the field %s of %s lies outside config, config1 and "
                         "config2, which are all that can be set; leave it out",
                         field, pmu->name);
    cpus_for_each(bit, &bits) {
        *word = (*word & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
        value >>= 1;
    }
    if (value)
        return error_set(error, EINVAL, "the field %s of %s has only %u bits; give a smaller value",
                         field, pmu->name, cpus_count(&bits));
    return 0;
}

static int reject_term(const struct pmu *pmu, const char *term, const struct names *fields,
                       struct error *error)
{
    struct buffer list = {0};

    vec_for_each(field, &fields->list)
        buffer_printf(&list, "%s, ", *field);
    error_describe(error,
                   "the PMU %s has no field or event '%s'; its fields are %sconfig, and "
                   "'pmcprof list %s' shows its events",
                   pmu->name, term, buffer_text(&list), pmu->name);
    buffer_free(&list);
    return -EINVAL;
}

/* A term without a value is a flag. */
static int read_value(const char *term, const char *text, uint64_t *value, struct error *error)
{
    char *end;

    *value = 1;
    if (!text)
        return 0;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        return error_set(error, EINVAL, "%s takes a number such as 60 or 0x3c, not '%s'", term,
                         text);
    return 0;
}

static int apply_term(const struct pmu *pmu, char *term, struct perf_event_attr *attr,
                      struct error *error)
{
    char *text = strchr(term, '=');
    struct names fields;
    uint64_t value = 0;

    if (text)
        *text++ = 0;
    procfs_list(&fields, PMU_DIRECTORY "/%s/format", pmu->name);

    __u64 *word = config_word(attr, term);
    const char *field = names_find(&fields, term);
    int result = word || field ? read_value(term, text, &value, error)
                               : reject_term(pmu, term, &fields, error);
    if (!result && word)
        *word = value;
    else if (!result)
        result = set_field(pmu, field, value, attr, error);
    names_free(&fields);
    return result;
}

static int apply_alias(const struct pmu *pmu, struct pmu_alias alias, struct perf_event_attr *attr,
                       struct error *error)
{
    char *rest;
    int result = 0;

    for (char *term = strtok_r(alias.terms, ", ", &rest); term && !result;
         term = strtok_r(NULL, ", ", &rest))
        result = apply_term(pmu, term, attr, error);
    return result;
}

int pmu_encode(const struct pmu *pmu, const char *terms, struct perf_event_attr *attr,
               struct pmu_alias *alias, struct error *error)
{
    char *copy = strdup(terms), *rest;
    int result = 0;

    if (!copy)
        return error_no_memory(error);
    attr->type = pmu->type;
    for (char *term = strtok_r(copy, ", ", &rest); term && !result;
         term = strtok_r(NULL, ", ", &rest)) {
        if (pmu_find_alias(pmu, term, alias))
            result = apply_alias(pmu, *alias, attr, error);
        else
            result = apply_term(pmu, term, attr, error);
    }
    free(copy);
    return result;
}
