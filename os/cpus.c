#include "os/cpus.h"

#include <ctype.h>
#include <sched.h>
#include <unistd.h>

#include "os/procfs.h"

int cpus_next(const struct cpus *cpus, int after)
{
    for (int cpu = after + 1; cpu < CPUS_MAX; cpu = (cpu | 63) + 1) {
        uint64_t rest = cpus->bits[cpu / 64] >> (cpu % 64);

        if (rest)
            return cpu + __builtin_ctzll(rest);
    }
    return -1;
}

void cpus_add_all(struct cpus *cpus, const struct cpus *more)
{
    for (size_t i = 0; i < ARRAY_COUNT(cpus->bits); i++)
        cpus->bits[i] |= more->bits[i];
}

bool cpus_include(const struct cpus *cpus, const struct cpus *part)
{
    for (size_t i = 0; i < ARRAY_COUNT(cpus->bits); i++)
        if (part->bits[i] & ~cpus->bits[i])
            return false;
    return true;
}

unsigned cpus_count(const struct cpus *cpus)
{
    unsigned count = 0;

    for (size_t i = 0; i < ARRAY_COUNT(cpus->bits); i++)
        count += (unsigned)__builtin_popcountll(cpus->bits[i]);
    return count;
}

static int take_cpu(const char **text)
{
    char *end;

    if (!isdigit((unsigned char)**text))
        return -1;
    unsigned long cpu = strtoul(*text, &end, 10);
    *text = end;
    return cpu < CPUS_MAX ? (int)cpu : -1;
}

bool cpus_parse(const char *text, struct cpus *cpus)
{
    *cpus = (struct cpus){0};
    for (;; text++) {
        int first = take_cpu(&text), last = first;

        if (*text == '-') {
            text++;
            last = take_cpu(&text);
        }
        if (first < 0 || last < first)
            return false;
        for (int cpu = first; cpu <= last; cpu++)
            cpus_add(cpus, cpu);
        if (*text != ',')
            return !*text;
    }
}

struct cpus_text cpus_format(const struct cpus *cpus)
{
    struct cpus_text out = {""};

    cpus_for_each(cpu, cpus) {
        size_t used = strlen(out.text);

        if (!cpus_has(cpus, cpu - 1))
            snprintf(out.text + used, sizeof(out.text) - used, "%s%d", used ? "," : "", cpu);
        else if (!cpus_has(cpus, cpu + 1))
            snprintf(out.text + used, sizeof(out.text) - used, "-%d", cpu);
    }
    return out;
}

void cpus_online(struct cpus *cpus)
{
    char text[4096];

    procfs_text(text, sizeof(text), "/sys/devices/system/cpu/online");
    if (cpus_parse(text, cpus))
        return;

    /* A chroot may have no /sys. */
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    cpus_add(cpus, 0);
    for (int cpu = 1; cpu < count && cpu < CPUS_MAX; cpu++)
        cpus_add(cpus, cpu);
}

unsigned cpus_runnable_threads(void)
{
    char text[96];

    procfs_text(text, sizeof(text), "/proc/loadavg");

    /* Three averages come first, and then "RUNNABLE/ALL". */
    char *field = text;
    for (int i = 0; i < 3; i++)
        field += strcspn(field, " ") + (strchr(field, ' ') != NULL);
    return (unsigned)strtoul(field, NULL, 10);
}

int cpus_choose(const char *list, struct cpus *cpus, struct error *error)
{
    struct cpus online;

    cpus_online(&online);
    if (!list) {
        *cpus = online;
        return 0;
    }
    if (!cpus_parse(list, cpus))
        return error_set(error, EINVAL, "'%s' is not a list of CPUs; write it as in 0,2-3", list);
    cpus_for_each(cpu, cpus) {
        if (!cpus_has(&online, cpu))
            return error_set(error, ENODEV, "CPU %d is offline or does not exist; choose from %s",
                             cpu, cpus_format(&online).text);
    }
    return 0;
}

/* On a little-endian machine, our bits lie as those of a cpu_set_t do. */
void cpus_get_affinity(struct cpus *cpus)
{
    if (sched_getaffinity(0, sizeof(cpus->bits), (cpu_set_t *)cpus->bits))
        cpus_online(cpus);
}

int cpus_set_affinity(const struct cpus *cpus)
{
    return sched_setaffinity(0, sizeof(cpus->bits), (const cpu_set_t *)cpus->bits)
               ? error_code(errno)
               : 0;
}
