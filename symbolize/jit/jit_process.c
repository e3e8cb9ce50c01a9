#include "symbolize/jit/jit_process.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "os/status.h"
#include "os/threads.h"

/* File times and start times are both a clock tick coarse. */
#define CLOCK_SLACK (30 * NS_PER_MS)

static uint64_t read_start_since_boot(int32_t pid)
{
    struct thread_stat stat;

    process_stat_read(pid, &stat);
    return stat.start_time;
}

static void read_status(struct jit_process *process)
{
    struct task_status status;

    if (task_status_read(process->pid, &status))
        return;
    process->owner = status.filesystem_user;
    process->inner_pid = status.inner_pid ? status.inner_pid : process->pid;
}

/* Holds a container's /tmp open, since some maps are written as the process exits. */
static struct held_directory *hold_directory(struct locator *locator, int root)
{
    int fd = file_reach(root, "/tmp", LINKS_FOLLOWED);
    struct held_directory *chosen = NULL;

    if (fd < 0)
        return NULL;
    for (size_t i = 0; i < ARRAY_COUNT(locator->held); i++) {
        struct held_directory *held = &locator->held[i];

        if (held->users ? file_is_same(fd, held->fd) : !chosen)
            chosen = held;
    }
    if (chosen && !chosen->users++)
        chosen->fd = fd;
    else
        close(fd);
    return chosen;
}

void jit_process_close(struct jit_process *process)
{
    if (process->directory && !--process->directory->users)
        close(process->directory->fd);
    process->directory = NULL;
}

static void inspect_process(struct jit_process *process)
{
    struct locator *locator = process->locator;
    struct timespec uptime;

    process->checked_at = monotonic_ns();
    process->start_since_boot = read_start_since_boot(process->pid);
    process->started = file_time_of(locator->created_at);
    if (process->start_since_boot && clock_gettime(CLOCK_BOOTTIME, &uptime) == 0)
        process->started =
            file_time_of(monotonic_ns()) - timespec_ns(uptime) + process->start_since_boot;
    read_status(process);

    int root = file_foreign_root(process->pid);
    process->is_foreign = root >= 0;
    if (root >= 0) {
        process->directory = hold_directory(locator, root);
        close(root);
    }
}

struct jit_process jit_process_of(struct locator *locator, int32_t pid)
{
    struct jit_process process = {locator, pid, pid, geteuid(), .directory = NULL};

    if (locator->search.targets_are_live)
        inspect_process(&process);
    return process;
}

struct jit_process jit_process_recorded(struct locator *locator, int32_t pid, int32_t inner_pid)
{
    struct jit_process process = {locator, pid, inner_pid, geteuid(), .directory = NULL};
    struct task_status status;

    process.started = locator->search.recorded_from * NS_PER_SECOND;
    if (locator->search.kernel_is_ours && !task_status_read(pid, &status)) {
        process.owner = status.filesystem_user;
        process.is_foreign = true;
    }
    return process;
}

bool jit_process_is_alive(const struct jit_process *process)
{
    struct task_status status;

    return process->start_since_boot &&
           read_start_since_boot(process->pid) == process->start_since_boot &&
           !task_status_read(process->pid, &status) && (status.state != 'Z' || status.threads > 1);
}

bool jit_process_is_replaced(struct jit_process *process)
{
    const struct locator *locator = process->locator;

    /* A mapping that is older than our last check was made by the process that we saw then. */
    if (!locator->search.targets_are_live || (locator->now && locator->now < process->checked_at))
        return false;
    process->checked_at = monotonic_ns();
    uint64_t start_since_boot = read_start_since_boot(process->pid);
    if (start_since_boot && start_since_boot == process->start_since_boot)
        read_status(process);
    return start_since_boot && start_since_boot != process->start_since_boot;
}

static int open_in(int root, const char *directory, int32_t pid, struct stat *status)
{
    int parent = file_reach(root, directory, LINKS_FOLLOWED);
    char name[32];

    if (parent < 0)
        return parent;
    snprintf(name, sizeof(name), "perf-%d.map", pid);
    int fd = file_open_regular(parent, name, LINKS_REFUSED, status);
    close(parent);
    return fd;
}

/*
 * Anyone can put anything in /tmp, so only a plain file of the process's own user will do.
 * perf.data does not say who that was: there it is the reader, or root.
 */
static int open_checked(const struct jit_process *process, int root, const char *directory,
                        int32_t pid, struct stat *status)
{
    int fd = open_in(root, directory, pid, status);

    if (fd < 0)
        return fd;

    int failure = 0;
    if (status->st_nlink > 1)
        failure = -EMLINK;
    else if (status->st_uid != process->owner &&
             (status->st_uid || process->locator->search.targets_are_live))
        failure = -EUSERS;
    else if (timespec_ns(status->st_mtim) + CLOCK_SLACK < process->started)
        failure = -ESTALE;
    if (failure)
        close(fd);
    return failure ? failure : fd;
}

static int open_foreign_map(const struct jit_process *process, struct stat *status)
{
    if (process->directory)
        return open_checked(process, process->directory->fd, ".", process->inner_pid, status);

    int root = file_foreign_root(process->pid);
    if (root < 0)
        return -ENOENT;
    int fd = open_checked(process, root, "/tmp", process->inner_pid, status);
    close(root);
    return fd;
}

int jit_process_open_map(const struct jit_process *process, struct stat *status)
{
    const struct module_search *search = &process->locator->search;
    int fd = -ENOENT;

    if (!search->targets_are_live && search->symfs) {
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%s/tmp", search->symfs);
        fd = open_in(AT_FDCWD, path, process->inner_pid, status);
        if (fd == -ENOENT)
            fd = open_in(AT_FDCWD, search->symfs, process->inner_pid, status);
    }
    if (fd == -ENOENT && process->is_foreign)
        fd = open_foreign_map(process, status);
    else if (search->targets_are_live)
        fd = open_checked(process, AT_FDCWD, "/tmp", process->inner_pid, status);
    /* Tools that write the map from outside a container put it here too. */
    if (fd == -ENOENT && (search->kernel_is_ours || search->targets_are_live))
        fd = open_checked(process, AT_FDCWD, "/tmp", process->pid, status);
    return fd;
}

const char *jit_map_failure(int code)
{
    switch (-code) {
    case EMLINK:
        return "is a hard link";
    case EUSERS:
        return "belongs to another user";
    case ESTALE:
        return "is older than the process";
    default:
        return file_failure(code);
    }
}
