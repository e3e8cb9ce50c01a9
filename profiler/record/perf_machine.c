#include "profiler/record/perf_machine.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "internal/clock.h"

#define KERNEL_MAP_PREFIX "[kernel.kallsyms]"

static char *read_running_modules(void)
{
    FILE *file = fopen("/proc/modules", "re");
    char *text = NULL;
    size_t capacity = 0;
    bool is_read = file && getdelim(&text, &capacity, 0, file) > 0;

    if (file)
        fclose(file);
    if (is_read)
        return text;
    free(text);
    return strdup("");
}

/* A line is "NAME SIZE USERS DEPENDENTS STATE 0xADDRESS". 0 if it is not loaded, or is hidden. */
static uint64_t running_module_address(const char *lines, const char *path)
{
    const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path + (path[0] == '[');
    char name[64];

    snprintf(name, sizeof(name), "%.*s ", (int)strcspn(base, ".]"), base);
    for (char *dash; (dash = strchr(name, '-'));)
        *dash = '_';
    for (const char *line = lines; (line = strstr(line, name)); line++) {
        const char *address = line == lines || line[-1] == '\n' ? strstr(line, " 0x") : NULL;

        if (address)
            return strtoull(address, NULL, 16);
    }
    return 0;
}

void perf_machine_note_kernel_map(struct perf_machine *machine, const struct record_map *map)
{
    /* The core's path ends in the name of a symbol, and its offset is that symbol's address. */
    if (strncmp(map->path, KERNEL_MAP_PREFIX, strlen(KERNEL_MAP_PREFIX)) == 0) {
        snprintf(machine->anchor, sizeof(machine->anchor), "%s",
                 map->path + strlen(KERNEL_MAP_PREFIX));
        machine->anchor_address = map->file_offset;
        machine->build_id_size = map->build_id_size;
        memcpy(machine->build_id, map->build_id, sizeof(machine->build_id));
        return;
    }
    if (!machine->running_modules)
        machine->running_modules = read_running_modules();

    uint64_t address =
        machine->running_modules ? running_module_address(machine->running_modules, map->path) : 0;
    machine->module_has_moved |= address && map->start && address != map->start;
}

void perf_machine_destroy(struct perf_machine *machine)
{
    free(machine->running_modules);
}

/* Its size, or 0 when it is unknown. */
static size_t running_build_id(uint8_t *id, size_t room)
{
    FILE *file = fopen("/sys/kernel/notes", "rbe");
    uint8_t bytes[4096];
    struct cursor notes = cursor_over(bytes, file ? fread(bytes, 1, sizeof(bytes), file) : 0);

    if (file)
        fclose(file);
    while (notes.left) {
        uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *name = cursor_take(&notes, (name_size + 3) / 4 * 4);
        const uint8_t *contents = cursor_take(&notes, (size + 3) / 4 * 4);

        if (name && contents && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
            memcmp(name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0 && size <= room) {
            memcpy(id, contents, (size_t)size);
            return (size_t)size;
        }
    }
    return 0;
}

static bool text_is(const struct perf_header *header, enum perf_text text, const char *value)
{
    return header->texts[text] && strcmp(header->texts[text], value) == 0;
}

/* Two machines may run one kernel, but their modules and generated code lie elsewhere. */
static bool is_same_host_and_build(const struct perf_machine *machine,
                                   const struct perf_header *header)
{
    const struct perf_build_id *listed = perf_header_build_id(header, KERNEL_MAP_PREFIX);
    const uint8_t *id = listed ? listed->bytes : machine->build_id;
    size_t size = listed ? listed->size : machine->build_id_size;
    uint8_t running[sizeof(machine->build_id)];
    struct utsname system;

    if (uname(&system) || !text_is(header, PERF_TEXT_HOST, system.nodename) ||
        !text_is(header, PERF_TEXT_KERNEL, system.release))
        return false;

    size_t running_size = size ? running_build_id(running, sizeof(running)) : 0;
    return !running_size || (running_size == size && memcmp(running, id, size) == 0);
}

/* 0 when addresses are hidden. The anchors that perf uses are at the start of the text. */
static uint64_t running_symbol_address(const char *name)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    uint64_t address = 0;
    char line[1024];

    while (file && fgets(line, sizeof(line), file)) {
        line[strcspn(line, "\n")] = 0;

        const char *symbol = strrchr(line, ' ');
        if (symbol && strcmp(symbol + 1, name) == 0) {
            address = strtoull(line, NULL, 16);
            break;
        }
    }
    if (file)
        fclose(file);
    return address;
}

static bool samples_the_kernel(const struct perf_header *header)
{
    vec_for_each(event, &header->events)
        if (!event->attr.exclude_kernel)
            return true;
    return false;
}

bool perf_machine_is_ours(const struct perf_machine *machine, const struct perf_header *header)
{
    if (!is_same_host_and_build(machine, header) || machine->module_has_moved)
        return false;
    /* Only the vDSO is at stake then, and that is the same after a reboot. */
    if (!machine->anchor_address)
        return !samples_the_kernel(header);

    /* The kernel moves at each boot. Where we may not see addresses, we get no names either. */
    uint64_t address = running_symbol_address(machine->anchor);
    return !address || address == machine->anchor_address;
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
