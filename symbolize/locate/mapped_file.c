#include "symbolize/locate/mapped_file.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "notice/modules.h"
#include "symbolize/locate/debuginfod.h"
#include "symbolize/locate/process_image.h"

/*
 * A mapping outlives deletion but not `cp new old`, so small files are copied. Those of the system
 * are not: package managers replace files by renaming.
 */
#define MAX_COPIED_FILE (8 << 20)
#define MAX_COPIED_IN_ALL (24 << 20)

enum place {
    AT_ITS_PATH, /* where the kernel said, so the inode must agree */
    BEHIND_PROC, /* one of the kernel's own links to a mapped file */
    IN_SYMFS,    /* a copy that the user vouches for */
    BY_IDENTITY, /* anywhere else */
};

struct attempt {
    const struct wanted_file *file;
    struct image *found;
    uint64_t mapped_at; /* in nanoseconds since 1970, or 0 */
    int failure;        /* the most telling one so far */
    bool was_overwritten;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static uint64_t copy_limit(const struct wanted_file *file)
{
    uint64_t room = MAX_COPIED_IN_ALL - file->locator->copied_bytes;

    if (!file->locator->search.targets_are_live || starts_with(file->path, "/usr/") ||
        starts_with(file->path, "/lib"))
        return 0;
    return room < MAX_COPIED_FILE ? room : MAX_COPIED_FILE;
}

static uint64_t mapping_time(const struct locator *locator)
{
    if (locator->search.targets_are_live)
        return locator->now ? file_time_of(locator->now) : 0;
    return locator->search.recorded_until ? (locator->search.recorded_until + 1) * NS_PER_SECOND
                                          : 0;
}

/* A date in the future was set by another machine's clock, so it is ignored. */
static bool written_after(const struct stat *status, uint64_t time)
{
    uint64_t written = timespec_ns(status->st_mtim);

    return time && written > time && written <= file_time_of(monotonic_ns());
}

static bool inode_matches(const struct attempt *attempt, int fd, const struct stat *status)
{
    const struct file_identity *wanted = &attempt->file->identity;
    bool same_number = status->st_ino == wanted->inode;
    unsigned long generation = 0;
    struct statfs system;

    if (wanted->inode_generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0)
        return same_number && (uint32_t)generation == (uint32_t)wanted->inode_generation;
    if (same_number && status->st_dev == makedev(wanted->device_major, wanted->device_minor))
        return true;
    if (fstatfs(fd, &system))
        return false;
    /* On these, stat and the mapping record differ in the device; on an overlay, in the inode too.
     */
    if ((uint32_t)system.f_type == BTRFS_SUPER_MAGIC)
        return same_number;
    return system.f_type == OVERLAYFS_SUPER_MAGIC &&
           (same_number || (attempt->file->locator->search.targets_are_live &&
                            timespec_ns(status->st_ctim) < attempt->mapped_at));
}

static bool is_at_own_path(const struct wanted_file *file, const struct stat *status)
{
    struct stat own;

    return stat(file->path, &own) == 0 && same_inode(&own, status);
}

static bool accept_unverified(const struct wanted_file *file, const struct image *image)
{
    log_notice(file->log,
               NOTICE(notice_file_unverified, .subject = file->log->name, .detail = image->path));
    return true;
}

static bool is_the_file(const struct attempt *attempt, enum place place, int fd,
                        const struct image *image)
{
    const struct wanted_file *file = attempt->file;
    const struct module_search *search = &file->locator->search;

    if (file->build_id[0])
        return image_has_build_id(image, file->build_id);
    if (file->code_checksum)
        return image_code_checksum(image) == file->code_checksum;
    if (place == IN_SYMFS && !is_at_own_path(file, &image->status))
        return accept_unverified(file, image);
    if (place == BY_IDENTITY || written_after(&image->status, attempt->mapped_at))
        return false;
    if (file->identity.inode)
        return inode_matches(attempt, fd, &image->status);
    return (place == IN_SYMFS || (place == AT_ITS_PATH && search->kernel_is_ours)) &&
           accept_unverified(file, image);
}

PRINTF_LIKE(4)
static void try_file(struct attempt *attempt, enum place place, int root, const char *format, ...)
{
    const struct wanted_file *file = attempt->file;
    /* The kernel reports paths with every link resolved, so a link is a later substitute. */
    bool as_reported = place == AT_ITS_PATH && file->locator->search.targets_are_live;
    struct image *image = NULL;
    char path[PATH_MAX];
    struct stat status;
    va_list arguments;

    if (attempt->found)
        return;
    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);

    int fd = file_open_regular(root, path, as_reported ? LINKS_REFUSED : LINKS_FOLLOWED, &status);
    int result = fd < 0 ? fd : image_from_fd(fd, path, copy_limit(file), &image);
    if (!result && !image_has_code(image))
        result = place == BY_IDENTITY ? -ENOENT : -ENOEXEC;
    if (!result && !is_the_file(attempt, place, fd, image))
        result = -ESTALE;
    if (fd >= 0) {
        attempt->was_overwritten |= result && status.st_ino == file->identity.inode;
        close(fd);
    }
    if (!result) {
        attempt->found = image;
        return;
    }
    image_free(image);
    if (attempt->failure == -ENOENT &&
        (place == AT_ITS_PATH || place == IN_SYMFS || (place == BY_IDENTITY && result == -ESTALE)))
        attempt->failure = result;
}

/* Debug directories keep a file for each id, and perf's cache and archives a directory. */
static void try_build_id(struct attempt *attempt, const char *directory, const char *below)
{
    const char *id = attempt->file->build_id;
    const char *endings[] = {"", ".debug", "/elf", "/vdso"};

    for (size_t i = 0; i < ARRAY_COUNT(endings) && id[0]; i++)
        try_file(attempt, BY_IDENTITY, AT_FDCWD, "%s%s/.build-id/%.2s/%s%s", directory, below, id,
                 id + 2, endings[i]);
}

static void try_copies(struct attempt *attempt)
{
    const struct wanted_file *file = attempt->file;
    const struct module_search *search = &file->locator->search;
    const char *home = getenv("HOME");

    if (search->symfs) {
        int root = file_reach(AT_FDCWD, search->symfs, LINKS_FOLLOWED);

        /* An absolute link may point within --symfs (a copied root) or outside it: try both. */
        if (root >= 0) {
            try_file(attempt, IN_SYMFS, root, "%s", file->path);
            close(root);
        }
        try_file(attempt, IN_SYMFS, AT_FDCWD, "%s/%s", search->symfs, file->path);
        try_file(attempt, BY_IDENTITY, AT_FDCWD, "%s/%s", search->symfs, file->log->name);
    }
    for (size_t i = 0; i < search->debug_dir_count; i++) {
        const char *directory = search->debug_dirs[i];

        try_file(attempt, BY_IDENTITY, AT_FDCWD, "%s/%s", directory, file->path);
        try_file(attempt, BY_IDENTITY, AT_FDCWD, "%s/%s", directory, file->log->name);
        try_build_id(attempt, directory, "");
    }
    if (home && !search->targets_are_live)
        try_build_id(attempt, home, "/.debug");
}

/* A file that was overwritten in place shows its new contents in the process too. */
static void try_process_memory(struct attempt *attempt, const struct module_request *request)
{
    const struct wanted_file *file = attempt->file;

    if (attempt->found || attempt->was_overwritten || process_library(request, &attempt->found))
        return;
    log_notice(file->log, NOTICE(notice_file_read_from_process, .subject = file->log->name,
                                 .detail = file_failure(attempt->failure)));
}

static void try_live_process(struct attempt *attempt, const struct module_request *request,
                             int root)
{
    const struct wanted_file *file = attempt->file;

    if (root >= 0)
        try_file(attempt, AT_ITS_PATH, root, "%s", file->path);
    try_file(attempt, AT_ITS_PATH, AT_FDCWD, "%s", file->path);
    /* Both reach deleted files. The first needs privileges; the second is the program alone. */
    try_file(attempt, BEHIND_PROC, AT_FDCWD, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
             request->pid, request->start, request->end);
    try_file(attempt, BEHIND_PROC, AT_FDCWD, "/proc/%d/exe", request->pid);
    try_copies(attempt);
    try_process_memory(attempt, request);
}

/* All processes of one word size share a vDSO, so ours serves unless the target is narrower. */
static void try_vdso(struct attempt *attempt, const struct module_request *request)
{
    const struct wanted_file *file = attempt->file;
    const struct module_search *search = &file->locator->search;
    bool is_like_ours = !request || (request->end > UINT32_MAX) == (sizeof(void *) == 8);
    struct image *image = NULL;
    int result = -ENOENT;

    if (is_like_ours && (search->kernel_is_ours || file->build_id[0]))
        result = process_own_vdso(&image);
    else if (request && search->targets_are_live)
        result = process_vdso(request, &image);
    if (result)
        return;
    if (file->build_id[0] && !image_has_build_id(image, file->build_id))
        image_free(image);
    else
        attempt->found = image;
}

static void describe_failure(const struct wanted_file *file, int failure)
{
    bool has_evidence = file->build_id[0] || file->code_checksum || file->identity.inode;
    const char *cause = failure == -ESTALE && !has_evidence
                            ? "cannot be shown to be the one that ran"
                            : file_failure(failure);

    if (file->path[0] == '[' && file->locator->search.targets_are_live)
        log_set_problem(file->log, "it could not be read from the process");
    else
        log_set_problem(file->log, "the file %s; pass report a copy of it with --symfs%s%s", cause,
                        file->build_id[0] ? " or --debug-dir: build id " : "", file->build_id);
}

struct image *locate_mapped_file(const struct wanted_file *file,
                                 const struct module_request *request, int target_root)
{
    struct attempt attempt = {file, .mapped_at = mapping_time(file->locator), .failure = -ENOENT};
    bool is_live = request && file->locator->search.targets_are_live;
    bool is_vdso = strcmp(file->path, "[vdso]") == 0;
    char downloaded[PATH_MAX];

    if (is_vdso)
        try_vdso(&attempt, request);
    if (is_live && !is_vdso)
        try_live_process(&attempt, request, target_root);
    else
        try_copies(&attempt);
    if (!is_live && !is_vdso)
        try_file(&attempt, AT_ITS_PATH, AT_FDCWD, "%s", file->path);
    if (!is_live && !attempt.found && file->build_id[0] &&
        debuginfod_download(file, DOWNLOAD_EXECUTABLE, file->build_id, NULL, downloaded))
        try_file(&attempt, BY_IDENTITY, AT_FDCWD, "%s", downloaded);
    if (!attempt.found)
        describe_failure(file, attempt.failure);
    return attempt.found;
}

bool mapped_file_was_rewritten(const struct wanted_file *file, const struct stat *opened,
                               const struct module_request *request)
{
    char path[PATH_MAX];
    struct stat now;

    if (request->identity.build_id_size || !opened->st_ino)
        return false;
    if (stat(file->path, &now) || !same_inode(&now, opened)) {
        snprintf(path, sizeof(path), "/proc/%d/root%s", request->pid, file->path);
        if (stat(path, &now) || !same_inode(&now, opened))
            return false;
    }
    return now.st_size != opened->st_size ||
           timespec_ns(now.st_mtim) != timespec_ns(opened->st_mtim);
}
