#include "symbolize/jit/jit.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "internal/hash.h"
#include "notice/modules.h"
#include "os/procfs.h"
#include "os/status.h"
#include "symbolize/jit/jit_map.h"

#define MAX_MAP_BYTES (256 << 20)
#define TAIL_BYTES 64
#define UNTIMED_POLL_INTERVAL (50 * NS_PER_MS)
#define START_TIME_FIELD 22 /* in /proc/PID/stat */
/* File times and start times are both a clock tick coarse. */
#define CLOCK_SLACK (30 * NS_PER_MS)

struct jit {
    struct locator *locator;
    struct module_log *log;
    int32_t pid, inner_pid; /* the second is the one in its own namespace */
    uid_t owner;
    uint64_t start_ticks;
    uint64_t started;    /* as a file time: an older map is a leftover */
    bool is_foreign;     /* its /tmp is not ours */
    int directory;       /* that /tmp, borrowed from the locator, or negative */
    uint64_t checked_at; /* monotonic, like the next */
    uint64_t polled_at;

    struct jit_map map;
    uint64_t consumed;
    uint64_t tail_hash; /* of the last bytes consumed, to notice a map that is written anew */
    int failure;        /* of the last try to open it */
    bool is_finished;
};

static uint64_t read_start_ticks(int32_t pid)
{
    char text[1024];
    const char *at =
        procfs_text(text, sizeof(text), "/proc/%d/stat", pid) ? NULL : strrchr(text, ')');

    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

static void read_status(struct jit *jit)
{
    struct task_status status;

    if (task_status_read(jit->pid, &status))
        return;
    jit->owner = status.filesystem_user;
    jit->inner_pid = status.inner_pid ? status.inner_pid : jit->pid;
}

/* Holds a container's /tmp open, since some maps are written as the process exits. */
static int hold_directory(struct locator *locator, int root)
{
    int fd = file_reach(root, "/tmp", LINKS_FOLLOWED);

    for (size_t i = 0; fd >= 0 && i < locator->held_count; i++) {
        if (file_is_same(fd, locator->held[i])) {
            close(fd);
            return locator->held[i];
        }
    }
    if (fd >= 0 && locator->held_count < ARRAY_COUNT(locator->held))
        return locator->held[locator->held_count++] = fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

static void inspect_process(struct jit *jit)
{
    struct locator *locator = jit->locator;
    struct timespec uptime;

    jit->checked_at = monotonic_ns();
    jit->start_ticks = read_start_ticks(jit->pid);
    jit->started = file_time_of(locator->created_at);
    if (jit->start_ticks && clock_gettime(CLOCK_BOOTTIME, &uptime) == 0)
        jit->started = file_time_of(monotonic_ns()) - timespec_ns(uptime) +
                       jit->start_ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    read_status(jit);

    int root = file_foreign_root(jit->pid);
    jit->is_foreign = root >= 0;
    if (root >= 0) {
        jit->directory = hold_directory(locator, root);
        close(root);
    }
}

struct jit *jit_new(struct locator *locator, struct module_log *log, int32_t pid)
{
    struct jit *jit = calloc(1, sizeof(*jit));

    if (!jit)
        return NULL;
    *jit = (struct jit){locator,        log, .pid = pid, .inner_pid = pid, .owner = geteuid(),
                        .directory = -1};
    if (locator->search.targets_are_live)
        inspect_process(jit);
    return jit;
}

void jit_free(struct jit *jit)
{
    if (jit)
        jit_map_free(&jit->map);
    free(jit);
}

bool jit_is_outdated(struct jit *jit)
{
    const struct locator *locator = jit->locator;

    /* What was mapped before the last look was mapped by the process that we saw. */
    if (!locator->search.targets_are_live || (locator->now && locator->now < jit->checked_at))
        return false;
    jit->checked_at = monotonic_ns();
    uint64_t start_ticks = read_start_ticks(jit->pid);
    if (start_ticks && start_ticks == jit->start_ticks)
        read_status(jit);
    return start_ticks && start_ticks != jit->start_ticks;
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
static int open_checked(const struct jit *jit, int root, const char *directory, int32_t pid,
                        struct stat *status)
{
    int fd = open_in(root, directory, pid, status);

    if (fd < 0)
        return fd;

    int failure = 0;
    if (status->st_nlink > 1)
        failure = -EMLINK;
    else if (status->st_uid != jit->owner &&
             (status->st_uid || jit->locator->search.targets_are_live))
        failure = -EUSERS;
    else if (timespec_ns(status->st_mtim) + CLOCK_SLACK < jit->started)
        failure = -ESTALE;
    if (failure)
        close(fd);
    return failure ? failure : fd;
}

static int open_foreign_map(const struct jit *jit, struct stat *status)
{
    if (jit->directory >= 0)
        return open_checked(jit, jit->directory, ".", jit->inner_pid, status);

    int root = file_foreign_root(jit->pid);
    if (root < 0)
        return -ENOENT;
    int fd = open_checked(jit, root, "/tmp", jit->inner_pid, status);
    close(root);
    return fd;
}

static int open_map(struct jit *jit, struct stat *status)
{
    const struct module_search *search = &jit->locator->search;
    int fd = -ENOENT;

    if (!search->targets_are_live && search->symfs) {
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%s/tmp", search->symfs);
        fd = open_in(AT_FDCWD, path, jit->pid, status);
    } else if (search->targets_are_live) {
        fd = jit->is_foreign ? open_foreign_map(jit, status)
                             : open_checked(jit, AT_FDCWD, "/tmp", jit->inner_pid, status);
    }
    /* Tools that write the map from outside a container put it here too. */
    if (fd == -ENOENT && (search->kernel_is_ours || search->targets_are_live))
        fd = open_checked(jit, AT_FDCWD, "/tmp", jit->pid, status);
    return fd;
}

static uint64_t hash_tail(int fd, uint64_t end)
{
    uint8_t tail[TAIL_BYTES];
    size_t size = end < sizeof(tail) ? (size_t)end : sizeof(tail);
    ssize_t got = pread(fd, tail, size, (off_t)(end - size));

    return hash_bytes(tail, got > 0 ? (size_t)got : 0);
}

static void read_new_lines(struct jit *jit, int fd, const struct stat *status)
{
    uint64_t written_at = timespec_ns(status->st_mtim) - file_time_of(0);
    uint8_t piece[16384];

    if (jit->consumed && hash_tail(fd, jit->consumed) != jit->tail_hash)
        jit->consumed = jit->map.line.size = 0;
    while (jit->consumed < (uint64_t)status->st_size) {
        uint64_t left = (uint64_t)status->st_size - jit->consumed;

        if (jit->consumed >= MAX_MAP_BYTES || jit->map.names.size >= MAX_MAP_BYTES) {
            log_notice(jit->log, NOTICE(notice_jit_map_too_large,
                                        .figures = {MAX_MAP_BYTES >> 20, jit->inner_pid}));
            break;
        }
        ssize_t got = pread(fd, piece, left < sizeof(piece) ? (size_t)left : sizeof(piece),
                            (off_t)jit->consumed);
        if (got <= 0 ||
            !log_check(jit->log, jit_map_feed(&jit->map, piece, (size_t)got, written_at)))
            break;
        jit->consumed += (uint64_t)got;
    }
    jit->tail_hash = hash_tail(fd, jit->consumed);
}

static void poll_map(struct jit *jit)
{
    struct stat status;

    jit->polled_at = monotonic_ns();
    int fd = open_map(jit, &status);
    jit->failure = fd < 0 ? fd : 0;
    if (fd >= 0) {
        read_new_lines(jit, fd, &status);
        close(fd);
    }
}

const char *jit_name(struct jit *jit, uint64_t address)
{
    const struct locator *locator = jit->locator;
    bool is_timed = locator->now && !jit->is_finished;

    if (!locator->search.targets_are_live && !jit->is_finished)
        jit_finish(jit);
    /* A map that was read after the sample was taken has all there is to know about it. */
    if (!jit->is_finished &&
        (is_timed ? locator->now : monotonic_ns() - UNTIMED_POLL_INTERVAL) > jit->polled_at)
        poll_map(jit);
    log_check(jit->log, jit_map_advance(&jit->map, is_timed ? locator->now : UINT64_MAX));

    const struct jit_code *code = jit_map_find(&jit->map, address);
    if (code && code->is_reuse && !is_timed &&
        !notices_have(&jit->log->notices, &notice_jit_addresses_reused))
        log_notice(jit->log, NOTICE(notice_jit_addresses_reused, .figures = {jit->inner_pid}));
    return code ? jit_map_name(&jit->map, code) : NULL;
}

static const char *describe_failure(int failure)
{
    switch (-failure) {
    case EMLINK:
        return "is a hard link";
    case EUSERS:
        return "belongs to another user";
    case ESTALE:
        return "is older than the process";
    default:
        return file_failure(failure);
    }
}

void jit_finish(struct jit *jit)
{
    if (jit->is_finished)
        return;
    jit->is_finished = true;
    poll_map(jit);
    log_check(jit->log, jit_map_end_line(&jit->map, 0));
    if (jit->map.bad_lines)
        log_notice(jit->log, NOTICE(notice_jit_lines_skipped,
                                    .figures = {jit->map.bad_lines, jit->inner_pid}));
    if (jit->failure && !jit->consumed)
        log_set_problem(jit->log, "/tmp/perf-PID.map %s; %s", describe_failure(jit->failure),
                        jit->failure == -ENOENT
                            ? "run node with --perf-basic-prof, or java with "
                              "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
                            : "only a plain file that the process wrote is read");
}
