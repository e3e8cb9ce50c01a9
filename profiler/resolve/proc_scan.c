#include "profiler/resolve/proc_scan.h"

#include <dirent.h>
#include <inttypes.h>

#include "internal/clock.h"

static FILE *open_task_file(int32_t pid, int32_t tid, const char *name)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%" PRId32 "/task/%" PRId32 "/%s", pid, tid, name);
    return fopen(path, "re");
}

static struct record record_about(enum record_kind kind, int32_t pid, int32_t tid)
{
    return (struct record){.kind = kind, .event = NO_ID, .pid = pid, .tid = tid, .cpu = -1};
}

int proc_scan_name(struct proc_scan *scan, int32_t pid, int32_t tid, struct error *error)
{
    struct record record = record_about(RECORD_NAME, pid, tid);
    FILE *file = open_task_file(pid, tid, "comm");
    char name[80];

    if (!file)
        return 0;
    size_t size = fread(name, 1, sizeof(name), file);
    fclose(file);
    if (!size)
        return 0;
    name[size - 1] = 0; /* the kernel's newline; the name may hold others */
    record.name.text = name;
    return scan->handle(scan->context, &record, error);
}

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". False unless it is executable. */
static bool parse_mapping(char *line, struct record_map *map)
{
    char *at;

    line[strcspn(line, "\n")] = 0;
    map->start = strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    map->length = strtoull(at + 1, &at, 16) - map->start;
    if (strlen(at) < sizeof(" rwxp") || at[3] != 'x')
        return false;
    map->file_offset = strtoull(at + sizeof(" rwxp"), &at, 16);
    map->device_major = (uint32_t)strtoul(at, &at, 16);
    if (*at != ':')
        return false;
    map->device_minor = (uint32_t)strtoul(at + 1, &at, 16);
    map->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    map->path = *at && strncmp(at, "[anon:", 6) != 0 ? at : "//anon";
    map->executable = true;
    return true;
}

static int scan_mappings(struct proc_scan *scan, int32_t pid, int32_t tid, bool *found,
                         struct error *error)
{
    struct record record = record_about(RECORD_MAP, pid, tid);
    FILE *file = open_task_file(pid, tid, "maps");
    char *line = NULL;
    size_t capacity = 0;
    int result = 0;

    if (!file) {
        *found = errno == EACCES || errno == EPERM;
        scan->unreadable += *found;
        return 0;
    }
    while (result == 0 && getline(&line, &capacity, file) > 0) {
        *found = true;
        if (parse_mapping(line, &record.map))
            result = scan->handle(scan->context, &record, error);
    }
    free(line);
    fclose(file);
    return result;
}

int proc_scan_mappings(struct proc_scan *scan, int32_t pid, int32_t tid, struct error *error)
{
    bool found = false;

    return scan_mappings(scan, pid, tid, &found, error);
}

/* The next entry that is a number, or 0. */
static int32_t next_id(DIR *directory)
{
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        long id = strtol(entry->d_name, NULL, 10);

        if (id > 0)
            return (int32_t)id;
    }
    return 0;
}

static int scan_process(struct proc_scan *scan, int32_t pid, struct error *error)
{
    char path[32];
    bool mapped = false;
    int result = 0;

    snprintf(path, sizeof(path), "/proc/%" PRId32 "/task", pid);
    DIR *threads = opendir(path);
    for (int32_t tid; result == 0 && (tid = next_id(threads));) {
        result = proc_scan_name(scan, pid, tid, error);
        /* A first thread that has exited shows no mappings; any other has them all. */
        if (result == 0 && !mapped)
            result = scan_mappings(scan, pid, tid, &mapped, error);
    }
    if (threads)
        closedir(threads);
    return result;
}

static int32_t process_of(int32_t tid)
{
    FILE *file = open_task_file(tid, tid, "status");
    int32_t pid = tid;
    char line[128];

    while (file && fgets(line, sizeof(line), file))
        if (strncmp(line, "Tgid:", 5) == 0)
            pid = (int32_t)strtol(line + 5, NULL, 10);
    if (file)
        fclose(file);
    return pid;
}

static int scan_thread(struct proc_scan *scan, int32_t tid, struct error *error)
{
    int32_t pid = process_of(tid);
    int result = proc_scan_name(scan, pid, pid, error);

    if (result == 0)
        result = proc_scan_name(scan, pid, tid, error);
    return result ? result : proc_scan_mappings(scan, pid, tid, error);
}

int proc_scan_target(struct proc_scan *scan, const struct target_spec *spec, struct error *error)
{
    DIR *processes = spec->system_wide ? opendir("/proc") : NULL;
    int result = 0;

    for (int32_t pid; result == 0 && (pid = next_id(processes));)
        result = scan_process(scan, pid, error);
    if (processes)
        closedir(processes);
    vec_for_each(pid, &spec->pids)
        result = result ? result : scan_process(scan, process_of(*pid), error);
    vec_for_each(tid, &spec->tids)
        result = result ? result : scan_thread(scan, *tid, error);
    return result;
}

uint64_t proc_clock_offset(void)
{
    static const char key[] = "monotonic ";
    FILE *file = fopen("/proc/self/timens_offsets", "re");
    uint64_t offset = 0;
    char line[128];

    while (file && fgets(line, sizeof(line), file)) {
        char *rest = line + strlen(key);

        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        offset = (uint64_t)strtoll(rest, &rest, 10) * NS_PER_SECOND;
        offset += strtoull(rest, NULL, 10);
    }
    if (file)
        fclose(file);
    return offset;
}
