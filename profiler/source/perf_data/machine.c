#include "profiler/source/perf_data/machine.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "internal/clock.h"
#include "os/kallsyms.h"
#include "os/procfs.h"

#define KERNEL_MAP_PREFIX "[kernel.kallsyms]"
#define MAX_MODULES 4096

int perf_machine_add_kernel_map(struct recorded_kernel *kernel, const struct record_map *map)
{
    /* The core's path ends in the name of a symbol, and its offset is that symbol's address. */
    if (strncmp(map->path, KERNEL_MAP_PREFIX, strlen(KERNEL_MAP_PREFIX)) == 0) {
        snprintf(kernel->anchor, sizeof(kernel->anchor), "%s",
                 map->path + strlen(KERNEL_MAP_PREFIX));
        kernel->anchor_address = map->file_offset;
        build_id_format(map->build_id, map->build_id_size, kernel->build_id);
        return 0;
    }

    /* A module is "[name]", or the path of its file. */
    const char *slash = strrchr(map->path, '/');
    const char *base = slash ? slash + 1 : map->path + 1;
    if ((!slash && map->path[0] != '[') || !map->start || kernel->modules.count == MAX_MODULES)
        return 0;

    struct recorded_kernel_module module = {.start = map->start, .end = map->start + map->length};
    snprintf(module.name, sizeof(module.name), "[%.*s]", (int)strcspn(base, ".]"), base);
    for (char *dash; (dash = strchr(module.name, '-'));)
        *dash = '_';
    return vec_push(&kernel->modules, module);
}

/* Modules move at each boot even where the core does not. */
static bool has_a_module_moved(const struct recorded_kernel *kernel)
{
    FILE *file = kernel->modules.count ? procfs_open("/proc/modules") : NULL;
    bool has_moved = false;
    char line[4096], name[sizeof(kernel->modules.items->name)];

    /* A line is "NAME SIZE USERS DEPENDENTS STATE 0xADDRESS", with 0 for a hidden address. */
    while (file && fgets(line, sizeof(line), file)) {
        const char *field = strstr(line, " 0x");
        uint64_t address = field ? strtoull(field, NULL, 16) : 0;

        snprintf(name, sizeof(name), "[%.*s]", (int)strcspn(line, " "), line);
        vec_for_each(module, &kernel->modules)
            has_moved |= address && address != module->start && strcmp(module->name, name) == 0;
    }
    if (file)
        fclose(file);
    return has_moved;
}

bool perf_machine_is_this_host(const struct perf_header *header)
{
    const char *host = header->texts[PERF_TEXT_HOST];
    const char *release = header->texts[PERF_TEXT_KERNEL];
    struct utsname system;

    return host && release && uname(&system) == 0 && strcmp(host, system.nodename) == 0 &&
           strcmp(release, system.release) == 0;
}

static bool samples_the_kernel(const struct perf_header *header)
{
    vec_for_each(event, &header->events)
        if (!event->attr.exclude_kernel)
            return true;
    return false;
}

static uint64_t boot_time(void)
{
    return (clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME)) / NS_PER_SECOND;
}

static bool is_where_it_was(const struct recorded_kernel *kernel, const struct perf_header *header,
                            uint64_t recorded_until)
{
    /* Only the vDSO is at stake then, and that is the same after a reboot. */
    if (!kernel->anchor_address)
        return !samples_the_kernel(header);
    if (recorded_until && recorded_until < boot_time())
        return false;

    /* Where we may not see addresses, we get no names either. */
    uint64_t address = kallsyms_address_of(kernel->anchor);
    return (!address || address == kernel->anchor_address) && !has_a_module_moved(kernel);
}

void perf_machine_identify(struct recorded_kernel *kernel, const struct perf_header *header,
                           struct module_search *search)
{
    const struct perf_build_id *listed = perf_header_build_id(header, KERNEL_MAP_PREFIX);
    char running[BUILD_ID_TEXT_BYTES] = "";

    if (listed)
        build_id_format(listed->bytes, listed->size, kernel->build_id);
    search->recorded_kernel = kernel;
    search->kernel_is_ours = false;
    if (!perf_machine_is_this_host(header))
        return;
    running_kernel_build_id(running);
    kernel->is_running_build = running[0] && strcmp(running, kernel->build_id) == 0;
    if (kernel->is_running_build || !running[0] || !kernel->build_id[0])
        search->kernel_is_ours = is_where_it_was(kernel, header, search->recorded_until);
}

/* An unfinished file does not name its architecture, but perf samples all registers it knows. */
static enum arch arch_of_registers(const struct perf_header *header)
{
    vec_for_each(event, &header->events) {
        uint64_t mask = event->attr.sample_regs_user;

        if (mask == 0xff0fff)
            return ARCH_X86_64;
        if (mask == 0xffff)
            return ARCH_ARM;
        if ((mask & 0x3ffffffff) == 0x1ffffffff)
            return ARCH_AARCH64;
    }
    return ARCH_HOST;
}

enum arch perf_machine_arch(const struct perf_header *header)
{
    const char *name = header->texts[PERF_TEXT_ARCH];

    if (!name)
        return arch_of_registers(header);
    if (strcmp(name, "x86_64") == 0)
        return ARCH_X86_64;
    if (name[0] == 'i' && name[1] && strcmp(name + 2, "86") == 0)
        return ARCH_X86_32;
    if (strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0)
        return ARCH_AARCH64;
    return strncmp(name, "arm", 3) == 0 ? ARCH_ARM : ARCH_UNKNOWN;
}

int perf_machine_add_facts(const struct perf_header *header, struct catalog *catalog)
{
    const char *version = header->texts[PERF_TEXT_VERSION];
    time_t start = (time_t)(header->start_time / NS_PER_SECOND);
    char cpus[16] = "", started[32] = "", recorder[128];
    struct tm utc;

    if (header->cpu_count)
        snprintf(cpus, sizeof(cpus), "%" PRIu32, header->cpu_count);
    if (start && gmtime_r(&start, &utc))
        strftime(started, sizeof(started), "%Y-%m-%dT%H:%M:%SZ", &utc);
    snprintf(recorder, sizeof(recorder), "perf%s%s", version ? " " : "", version ? version : "");

    const char *facts[][2] = {
        {"command", header->texts[PERF_TEXT_COMMAND]},
        {"host", header->texts[PERF_TEXT_HOST]},
        {"cpu", header->texts[PERF_TEXT_CPU]},
        {"cpus", cpus},
        {"kernel", header->texts[PERF_TEXT_KERNEL]},
        {"arch", header->texts[PERF_TEXT_ARCH]},
        {"started", started},
        {"recorder", recorder},
    };
    for (size_t i = 0; i < ARRAY_COUNT(facts); i++)
        if (facts[i][1] && facts[i][1][0] && catalog_add_fact(catalog, facts[i][0], facts[i][1]))
            return -ENOMEM;
    return 0;
}
