#include "os/status.h"

#include "os/procfs.h"

#define LAST_COLUMN 64
#define EFFECTIVE_ID 1 /* the columns are the real, effective, saved and filesystem ids */

/* Where the line's first tab is. The kernel escapes newlines in a thread's name. */
static const char *find_line(const char *text, const char *key)
{
    char start[48];

    snprintf(start, sizeof(start), "\n%s:\t", key);
    const char *line = strstr(text, start);
    return line ? line + strlen(start) - 1 : "\t";
}

static uint64_t number_at(const char *text, const char *key, unsigned column, int base)
{
    const char *at = find_line(text, key);
    uint64_t value = 0;

    for (unsigned i = 0; i <= column && *at == '\t'; i++) {
        char *end;

        value = strtoull(at + 1, &end, base);
        at = end;
    }
    return value;
}

int task_status_read(int32_t tid, struct task_status *status)
{
    char text[16384] = "\n";
    int result = tid == TASK_SELF ? procfs_text(text + 1, sizeof(text) - 1, "/proc/self/status")
                                  : procfs_text(text + 1, sizeof(text) - 1, "/proc/%d/status", tid);

    *status = (struct task_status){
        .state = find_line(text, "State")[1],
        .pid = (int32_t)number_at(text, "Tgid", 0, 10),
        .inner_pid = (int32_t)number_at(text, "NStgid", LAST_COLUMN, 10),
        .inner_tid = (int32_t)number_at(text, "NSpid", LAST_COLUMN, 10),
        .tracer = (int32_t)number_at(text, "TracerPid", 0, 10),
        .threads = (uint32_t)number_at(text, "Threads", 0, 10),
        .effective_user = (uint32_t)number_at(text, "Uid", EFFECTIVE_ID, 10),
        .effective_group = (uint32_t)number_at(text, "Gid", EFFECTIVE_ID, 10),
        .filesystem_user = (uint32_t)number_at(text, "Uid", LAST_COLUMN, 10),
        .context_switches = number_at(text, "voluntary_ctxt_switches", 0, 10) +
                            number_at(text, "nonvoluntary_ctxt_switches", 0, 10),
        .capabilities = number_at(text, "CapEff", 0, 16),
        .ignored_signals = number_at(text, "SigIgn", 0, 16),
        .caught_signals = number_at(text, "SigCgt", 0, 16),
        .seccomp_filters = (int)number_at(text, "Seccomp_filters", 0, 10),
        .seccomp_mode = (int)number_at(text, "Seccomp", 0, 10),
    };
    return result;
}
