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
#include "os/procfs.h"
#include "symbolize/elf/placement.h"
#include "symbolize/locate/debuginfod.h"
#include "symbolize/locate/process_image.h"

/*
 * A mapping outlives deletion but not `cp new old`, so small files are copied. Those of the system
 * are not: package managers replace files by renaming.
 */
#define MAX_COPIED_FILE (8 << 20)
#define MAX_COPIED_IN_ALL (24 << 20)
#define MAX_DESCRIPTORS_TRIED 4096

enum place {
    AT_ITS_PATH, /* where the kernel said, so the inode must agree */
    BEHIND_PROC, /* one of the kernel's own links to a mapped or open file */
    IN_SYMFS,    /* a copy that the user vouches for */
    BY_IDENTITY, /* anywhere else */
};

struct attempt {
    const struct wanted_file *file;
    const struct module_request *request; /* or NULL */
    struct located_file found;
    uint64_t mapped_at; /* in nanoseconds since 1970, or 0 */
    int failure;        /* the most telling one so far */
    bool was_overwritten;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_of_the_system(const char *path)
{
    return starts_with(path, "/usr/") || starts_with(path, "/lib");
}

static uint64_t copy_limit(const struct wanted_file *file)
{
    uint64_t room = MAX_COPIED_IN_ALL - file->locator->copied_bytes;

    if (!file->locator->search.targets_are_live || is_of_the_system(file->path))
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
static bool is_after(struct timespec date, uint64_t time)
{
    return time && timespec_ns(date) > time && timespec_ns(date) <= file_time_of(monotonic_ns());
}

/* The kernel lets nobody write to a program while it runs. */
static bool is_running_program(const struct attempt *attempt, const struct stat *status)
{
    char path[32];
    struct stat program;

    if (!attempt->request || procfs_is_foreign())
        return false;
    snprintf(path, sizeof(path), "/proc/%d/exe", attempt->request->pid);
    return stat(path, &program) == 0 && same_inode(&program, status);
}

/*
 * `cp -p` sets the date of writing back, but not the date of the inode's last change. That one also
 * moves when the file is renamed, linked or deleted, and so it counts only where none of these
 * fits.
 */
static bool may_be_rewritten(const struct attempt *attempt, enum place place,
                             const struct image *image)
{
    const struct wanted_file *file = attempt->file;
    const struct stat *status = &image->status;
    bool is_live = file->locator->search.targets_are_live;
    bool has_changed = is_live && status->st_nlink == 1 && !is_of_the_system(file->path) &&
                       (place == AT_ITS_PATH || attempt->was_overwritten) &&
                       is_after(status->st_ctim, attempt->mapped_at);

    if (!has_changed && !is_after(status->st_mtim, attempt->mapped_at))
        return false;
    if (file->earlier && image->build_id[0] && image->head_hash == file->earlier->head_hash)
        return false;
    return !is_live || !is_running_program(attempt, status);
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
    /* Here stat and the mapping record differ in the device; on an overlay, also in the inode. */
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

/* Nothing identifies the build, but a file that lacks the mapped part is surely another. */
static bool accept_unverified(const struct attempt *attempt, const struct image *image)
{
    const struct wanted_file *file = attempt->file;
    const struct module_request *request = attempt->request;

    if (request && request->end > request->start &&
        !image_loads_offset(image, request->file_offset - attempt->found.member.offset))
        return false;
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
        return accept_unverified(attempt, image);
    if (place == BY_IDENTITY || may_be_rewritten(attempt, place, image))
        return false;
    if (file->identity.inode)
        return inode_matches(attempt, fd, &image->status);
    return (place == IN_SYMFS || (place == AT_ITS_PATH && search->kernel_is_ours)) &&
           accept_unverified(attempt, image);
}

/* Only an archive has the wanted library past its start; any other candidate is a copy of that. */
static int open_image(struct attempt *attempt, int fd, const char *path, struct image **image)
{
    const struct wanted_file *file = attempt->file;
    struct archive_member *member = &attempt->found.member;
    bool is_member = file->member_offset && file_has_elf_magic(fd, file->member_offset);

    member->offset = is_member ? file->member_offset : 0;
    if (file->seeks_member && !archive_find_member(fd, attempt->request->file_offset, member))
        return -ENOEXEC;
    return image_from_fd(fd, member->offset, path, copy_limit(file), image);
}

/* Whether this is the file that ran, and no ELF file. Compilers write to such files at any time. */
static bool is_other_format(const struct attempt *attempt, enum place place, int fd,
                            const struct stat *status)
{
    const struct wanted_file *file = attempt->file;

    if (!attempt->request || file->build_id[0] || place == BY_IDENTITY || !status->st_size ||
        file_has_elf_magic(fd, 0))
        return false;
    return place == IN_SYMFS || !file->identity.inode || inode_matches(attempt, fd, status);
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

    if (attempt->found.image || attempt->found.is_not_elf)
        return;
    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);

    int fd = file_open_regular(root, path, as_reported ? LINKS_REFUSED : LINKS_FOLLOWED, &status);
    int result = fd < 0 ? fd : open_image(attempt, fd, path, &image);
    if (!result && !image_has_code(image))
        result = place == BY_IDENTITY ? -ENOENT : -ENOEXEC;
    if (!result && !is_the_file(attempt, place, fd, image))
        result = -ESTALE;
    if (fd >= 0) {
        attempt->found.is_not_elf =
            result == -ENOEXEC && is_other_format(attempt, place, fd, &status);
        attempt->was_overwritten |= result && status.st_ino == file->identity.inode;
        close(fd);
    }
    if (!result) {
        attempt->found.image = image;
        attempt->found.is_copy = file->build_id[0] || place == IN_SYMFS;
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

/* Any file of the same name may lie at the top of --symfs, so without an id it comes last. */
static void try_top_of_symfs(struct attempt *attempt)
{
    const struct wanted_file *file = attempt->file;

    if (file->locator->search.symfs)
        try_file(attempt, IN_SYMFS, AT_FDCWD, "%s/%s", file->locator->search.symfs,
                 file->log->name);
}

/* Reaches a memory file, or a deleted one, that the process still has open. */
static void try_descriptors(struct attempt *attempt, int32_t pid)
{
    struct names descriptors = {0};
    struct stat status;
    char path[64];

    if (!attempt->found.image && !attempt->found.is_not_elf)
        log_check(attempt->file->log, procfs_list(&descriptors, "/proc/%d/fd", pid) == -ENOMEM);
    for (size_t i = 0; i < descriptors.list.count && i < MAX_DESCRIPTORS_TRIED; i++) {
        snprintf(path, sizeof(path), "/proc/%d/fd/%s", pid, descriptors.list.items[i]);
        if (stat(path, &status) == 0 && status.st_ino == attempt->file->identity.inode)
            try_file(attempt, BEHIND_PROC, AT_FDCWD, "%s", path);
    }
    names_free(&descriptors);
}

/* A file that was overwritten in place shows its new contents in the process too. */
static void try_process_memory(struct attempt *attempt, const struct module_request *request)
{
    const struct wanted_file *file = attempt->file;

    if (attempt->found.image || attempt->was_overwritten || file->seeks_member ||
        process_library(request, &attempt->found.image))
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
    if (!procfs_is_foreign()) {
        /* Both reach deleted files. The first needs privileges; the second is the program alone. */
        try_file(attempt, BEHIND_PROC, AT_FDCWD, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                 request->pid, request->start, request->end);
        try_file(attempt, BEHIND_PROC, AT_FDCWD, "/proc/%d/exe", request->pid);
        try_descriptors(attempt, request->pid);
    }
    try_copies(attempt);
    try_top_of_symfs(attempt);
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
        attempt->found.image = image;
}

static void describe_failure(const struct wanted_file *file, int failure)
{
    bool has_evidence = file->build_id[0] || file->code_checksum || file->identity.inode;
    const char *cause = failure == -ESTALE && !has_evidence
                            ? "cannot be shown to be the one that ran"
                            : file_failure(failure);

    if (file->path[0] == '[' && file->locator->search.targets_are_live)
        log_set_problem(file->log, "it could not be read from the process");
    else if (file->path[0] == '[')
        log_set_problem(file->log, "it is that of another kernel; pass report what 'perf archive' "
                                   "packs on that machine, with --debug-dir");
    else
        log_set_problem(file->log, "the file %s; pass report a copy of it with --symfs%s%s", cause,
                        file->build_id[0] ? " or --debug-dir: build id " : "", file->build_id);
}

struct located_file locate_mapped_file(const struct wanted_file *file,
                                       const struct module_request *request, int target_root)
{
    struct attempt attempt = {file, request, .mapped_at = mapping_time(file->locator),
                              .failure = -ENOENT};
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
    if (!is_live && !is_vdso)
        try_top_of_symfs(&attempt);
    if (!is_live && !attempt.found.image && file->build_id[0] &&
        debuginfod_download(file, DOWNLOAD_EXECUTABLE, file->build_id, NULL, downloaded))
        try_file(&attempt, BY_IDENTITY, AT_FDCWD, "%s", downloaded);
    if (!attempt.found.image)
        describe_failure(file, attempt.failure);
    return attempt.found;
}

bool mapped_file_was_rewritten(const struct wanted_file *file, const struct stat *opened,
                               const struct module_request *request)
{
    char path[PATH_MAX];
    struct stat now;

    if (!opened->st_ino)
        return false;
    if (stat(file->path, &now) || !same_inode(&now, opened)) {
        snprintf(path, sizeof(path), "/proc/%d/root%s", request->pid, file->path);
        if (procfs_is_foreign() || stat(path, &now) || !same_inode(&now, opened))
            return false;
    }
    return now.st_size != opened->st_size ||
           timespec_ns(now.st_ctim) != timespec_ns(opened->st_ctim);
}
