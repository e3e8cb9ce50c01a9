#include "os/kernel.h"

#include "os/procfs.h"

#define TAINT_BY_WARNING 0x200

bool kernel_is_older_than(unsigned major, unsigned minor)
{
    char release[64], *rest;

    procfs_text(release, sizeof(release), SYSCTL_DIRECTORY "osrelease");
    unsigned long running = strtoul(release, &rest, 10);

    return *rest == '.' &&
           (running != major ? running < major : strtoul(rest + 1, NULL, 10) < minor);
}

const char *kernel_panics_on_warning(void)
{
    char line[4096];

    if (procfs_number(0, SYSCTL_DIRECTORY "panic_on_warn"))
        return "kernel.panic_on_warn";
    if (procfs_number(0, SYSCTL_DIRECTORY "warn_limit"))
        return "kernel.warn_limit";
    procfs_text(line, sizeof(line), "/proc/cmdline");

    const char *mask = strstr(line, "panic_on_taint=");
    return mask && (strtoull(strchr(mask, '=') + 1, NULL, 16) & TAINT_BY_WARNING) ? "panic_on_taint"
                                                                                  : NULL;
}

uint64_t kernel_max_sample_rate(void)
{
    int64_t limit = procfs_number(0, SYSCTL_DIRECTORY "perf_event_max_sample_rate");

    return limit > 0 ? (uint64_t)limit : INT32_MAX;
}
