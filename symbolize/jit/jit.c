#include "symbolize/jit/jit.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "notice/modules.h"
#include "symbolize/jit/jit_map.h"
#include "symbolize/module_private.h"

#define MAX_MAP_BYTES (256 << 20)
#define TAIL_BYTES 64
#define UNTIMED_POLL_INTERVAL (50 * NS_PER_MS)
#define START_TIME_FIELD 22 /* in /proc/PID/stat */
/* File times and start times are both a clock tick coarse. */
#define CLOCK_SLACK (30 * NS_PER_MS)

struct jit {
    struct module *module;
    int32_t pid, inner_pid; /* the second is the one in its own namespace */
    uid_t owner;
    uint64_t start_ticks;
    uint64_t started;    /* as a file time: an older map is a leftover */
    bool is_foreign;     /* its /tmp is not ours */
    int directory;       /* that /tmp, borrowed from the set, or negative */
    uint64_t checked_at; /* monotonic, like the next */
    uint64_t polled_at;

    struct jit_map map;
    uint64_t consumed;
    uint64_t tail_hash; /* of the last bytes consumed, to notice a map that is written anew */
    int failure;        /* of the last try to open it */
    bool is_finished;
};

static bool read_proc_file(int32_t pid, const char *name, char *text, size_t size)
{
    snprintf(text, size, "/proc/%d/%s", pid, name);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    text[length > 0 ? length : 0] = 0;
    return length > 0;
}

static uint64_t read_start_ticks(int32_t pid)
{
    char text[1024];
    const char *at = read_proc_file(pid, "stat", text, sizeof(text)) ? strrchr(text, ')') : NULL;

    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

/* The last number on a line of /proc/PID/status. */
static void take_last_number(const char *status, const char *key, long long *value)
{
    const char *line = strstr(status, key);

    if (!line)
        return;
    const char *tab = memrchr(line, '\t', strcspn(line + 1, "\n") + 1);
    if (tab)
        *value = strtoll(tab, NULL, 10);
}

static void read_status(struct jit *jit)
{
    long long owner = jit->owner;
    long long inner_pid = jit->inner_pid;
    char status[4096];

    if (!read_proc_file(jit->pid, "status", status, sizeof(status)))
        return;
    take_last_number(status, "\nUid:", &owner);
    take_last_number(status, "\nNStgid:", &inner_pid);
    jit->owner = (uid_t)owner;
    jit->inner_pid = (int32_t)inner_pid;
}

/* Holds a container's /tmp open, since some maps are written as the process exits. */
static int hold_directory(struct module_set *set, int root)
{
    int fd = file_reach(root, "/tmp", LINKS_FOLLOWED);

    for (size_t i = 0; fd >= 0 && i < set->held_count; i++) {
        if (file_is_same(fd, set->held[i])) {
            close(fd);
            return set->held[i];
        }
    }
    if (fd >= 0 && set->held_count < ARRAY_COUNT(set->held))
        return set->held[set->held_count++] = fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

static void inspect_process(struct jit *jit)
{
    struct module_set *set = jit->module->set;
    struct timespec uptime;

    jit->checked_at = monotonic_ns();
    jit->start_ticks = read_start_ticks(jit->pid);
    jit->started = file_time_of(set->created_at);
    if (jit->start_ticks && clock_gettime(CLOCK_BOOTTIME, &uptime) == 0)
        jit->started = file_time_of(monotonic_ns()) - timespec_ns(uptime) +
                       jit->start_ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    read_status(jit);

    int root = file_foreign_root(jit->pid);
    jit->is_foreign = root >= 0;
    if (root >= 0) {
        jit->directory = hold_directory(set, root);
        close(root);
    }
}

struct jit *jit_new(struct module *module, int32_t pid)
{
    struct jit *jit = calloc(1, sizeof(*jit));

    if (!jit)
        return NULL;
    *jit = (struct jit){
        .module = module, .pid = pid, .inner_pid = pid, .owner = geteuid(), .directory = -1};
    if (module->set->search.targets_are_live)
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
    const struct module_set *set = jit->module->set;

    /* What was mapped before the last look was mapped by the process that we saw. */
    if (!set->search.targets_are_live || (set->now && set->now < jit->checked_at))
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
             (status->st_uid || jit->module->set->search.targets_are_live))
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
    const struct module_search *search = &jit->module->set->search;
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
            module_notice(jit->module, NOTICE(notice_jit_map_too_large,
                                              .figures = {MAX_MAP_BYTES >> 20, jit->inner_pid}));
            break;
        }
        ssize_t got = pread(fd, piece, left < sizeof(piece) ? (size_t)left : sizeof(piece),
                            (off_t)jit->consumed);
        if (got <= 0 ||
            !module_check(jit->module, jit_map_feed(&jit->map, piece, (size_t)got, written_at)))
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
    const struct module_set *set = jit->module->set;
    bool is_timed = set->now && !jit->is_finished;

    if (!set->search.targets_are_live && !jit->is_finished)
        jit_finish(jit);
    /* A map that was read after the sample was taken has all there is to know about it. */
    if (!jit->is_finished &&
        (is_timed ? set->now : monotonic_ns() - UNTIMED_POLL_INTERVAL) > jit->polled_at)
        poll_map(jit);
    module_check(jit->module, jit_map_advance(&jit->map, is_timed ? set->now : UINT64_MAX));

    const struct jit_code *code = jit_map_find(&jit->map, address);
    if (code && code->is_reuse && !is_timed &&
        !notices_have(&jit->module->notices, &notice_jit_addresses_reused))
        module_notice(jit->module,
                      NOTICE(notice_jit_addresses_reused, .figures = {jit->inner_pid}));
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
    module_check(jit->module, jit_map_end_line(&jit->map, 0));
    if (jit->map.bad_lines)
        module_notice(jit->module, NOTICE(notice_jit_lines_skipped,
                                          .figures = {jit->map.bad_lines, jit->inner_pid}));
    if (jit->failure && !jit->consumed)
        module_set_problem(jit->module, "/tmp/perf-PID.map %s; %s", describe_failure(jit->failure),
                           jit->failure == -ENOENT
                               ? "run node with --perf-basic-prof, or java with "
                                 "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
                               : "only a plain file that the process wrote is read");
}
