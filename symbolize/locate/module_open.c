/* Finds the file that was mapped, which need not be the one at its path now. */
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
#include "symbolize/module_private.h"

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
    struct module *module;
    uint64_t mapped_at; /* in nanoseconds since 1970, or 0 */
    int failure;        /* the most telling one so far */
    bool was_overwritten;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static uint64_t copy_limit(const struct module *module)
{
    uint64_t room = MAX_COPIED_IN_ALL - module->set->copied_bytes;

    if (!module->set->search.targets_are_live || starts_with(module->path, "/usr/") ||
        starts_with(module->path, "/lib"))
        return 0;
    return room < MAX_COPIED_FILE ? room : MAX_COPIED_FILE;
}

static uint64_t mapping_time(const struct module_set *set)
{
    if (set->search.targets_are_live)
        return set->now ? file_time_of(set->now) : 0;
    return set->search.recorded_until ? (set->search.recorded_until + 1) * NS_PER_SECOND : 0;
}

/* A date in the future comes from another machine's clock, and shows nothing. */
static bool written_after(const struct stat *status, uint64_t time)
{
    uint64_t written = timespec_ns(status->st_mtim);

    return time && written > time && written <= file_time_of(monotonic_ns());
}

static bool inode_matches(const struct attempt *attempt, int fd, const struct stat *status)
{
    const struct file_identity *wanted = &attempt->module->identity;
    bool same_number = status->st_ino == wanted->inode;
    unsigned long generation = 0;
    struct statfs system;

    if (wanted->inode_generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0)
        return same_number && (uint32_t)generation == (uint32_t)wanted->inode_generation;
    if (same_number && status->st_dev == makedev(wanted->device_major, wanted->device_minor))
        return true;
    if (fstatfs(fd, &system))
        return false;
    /* These give stat another device than they give the profiler, and overlays another inode. */
    if ((uint32_t)system.f_type == BTRFS_SUPER_MAGIC)
        return same_number;
    return system.f_type == OVERLAYFS_SUPER_MAGIC &&
           (same_number || (attempt->module->set->search.targets_are_live &&
                            timespec_ns(status->st_ctim) < attempt->mapped_at));
}

static bool is_at_own_path(const struct module *module, const struct stat *status)
{
    struct stat own;

    return stat(module->path, &own) == 0 && same_inode(&own, status);
}

static bool accept_unverified(struct module *module, const struct image *image)
{
    module_notice(module, NOTICE(notice_file_unverified, .subject = module_name(module),
                                 .detail = image->path));
    return true;
}

static bool is_the_file(const struct attempt *attempt, enum place place, int fd,
                        const struct image *image)
{
    struct module *module = attempt->module;
    const struct module_search *search = &module->set->search;

    if (module->build_id[0])
        return image_has_build_id(image, module->build_id);
    if (module->code_checksum)
        return image_code_checksum(image) == module->code_checksum;
    if (place == IN_SYMFS && !is_at_own_path(module, &image->status))
        return accept_unverified(module, image);
    if (place == BY_IDENTITY || written_after(&image->status, attempt->mapped_at))
        return false;
    if (module->identity.inode)
        return inode_matches(attempt, fd, &image->status);
    return (place == IN_SYMFS || (place == AT_ITS_PATH && search->kernel_is_ours)) &&
           accept_unverified(module, image);
}

PRINTF_LIKE(4)
static void try_file(struct attempt *attempt, enum place place, int root, const char *format, ...)
{
    struct module *module = attempt->module;
    /* The kernel reports paths with every link resolved, so a link is a later substitute. */
    bool as_reported = place == AT_ITS_PATH && module->set->search.targets_are_live;
    struct image *image = NULL;
    char path[PATH_MAX];
    struct stat status;
    va_list arguments;

    if (module->image)
        return;
    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);

    int fd = file_open_regular(root, path, as_reported ? LINKS_REFUSED : LINKS_FOLLOWED, &status);
    int result = fd < 0 ? fd : image_from_fd(fd, path, copy_limit(module), &image);
    if (!result && !image_has_code(image))
        result = place == BY_IDENTITY ? -ENOENT : -ENOEXEC;
    if (!result && !is_the_file(attempt, place, fd, image))
        result = -ESTALE;
    if (fd >= 0) {
        attempt->was_overwritten |= result && status.st_ino == module->identity.inode;
        close(fd);
    }
    if (!result) {
        module->image = image;
        module->set->copied_bytes += image->file.link ? 0 : image->file.size;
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
    const char *id = attempt->module->build_id;
    const char *endings[] = {"", ".debug", "/elf", "/vdso"};

    for (size_t i = 0; i < ARRAY_COUNT(endings) && id[0]; i++)
        try_file(attempt, BY_IDENTITY, AT_FDCWD, "%s%s/.build-id/%.2s/%s%s", directory, below, id,
                 id + 2, endings[i]);
}

static void try_copies(struct attempt *attempt)
{
    struct module *module = attempt->module;
    const struct module_search *search = &module->set->search;
    const char *home = getenv("HOME");

    if (search->symfs) {
        int root = file_reach(AT_FDCWD, search->symfs, LINKS_FOLLOWED);

        /* Links in a copied root mean that root; those in a hand-made tree mean ours. */
        if (root >= 0) {
            try_file(attempt, IN_SYMFS, root, "%s", module->path);
            close(root);
        }
        try_file(attempt, IN_SYMFS, AT_FDCWD, "%s/%s", search->symfs, module->path);
        try_file(attempt, BY_IDENTITY, AT_FDCWD, "%s/%s", search->symfs, module_name(module));
    }
    for (size_t i = 0; i < search->debug_dir_count; i++) {
        const char *directory = search->debug_dirs[i];

        try_file(attempt, BY_IDENTITY, AT_FDCWD, "%s/%s", directory, module->path);
        try_file(attempt, BY_IDENTITY, AT_FDCWD, "%s/%s", directory, module_name(module));
        try_build_id(attempt, directory, "");
    }
    if (home && !search->targets_are_live)
        try_build_id(attempt, home, "/.debug");
}

/* A file that was overwritten in place shows its new contents in the process too. */
static void try_process_memory(struct attempt *attempt, const struct module_request *request)
{
    struct module *module = attempt->module;

    if (module->image || attempt->was_overwritten || process_library(request, &module->image))
        return;
    module_notice(module, NOTICE(notice_file_read_from_process, .subject = module_name(module),
                                 .detail = file_failure(attempt->failure)));
}

static void try_live_process(struct attempt *attempt, const struct module_request *request)
{
    struct module *module = attempt->module;
    int root = file_foreign_root(request->pid);

    if (root >= 0)
        try_file(attempt, AT_ITS_PATH, root, "%s", module->path);
    try_file(attempt, AT_ITS_PATH, AT_FDCWD, "%s", module->path);
    /* Both reach deleted files. The first needs privileges; the second is the program alone. */
    try_file(attempt, BEHIND_PROC, AT_FDCWD, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
             request->pid, request->start, request->end);
    try_file(attempt, BEHIND_PROC, AT_FDCWD, "/proc/%d/exe", request->pid);
    try_copies(attempt);
    try_process_memory(attempt, request);
    if (root < 0)
        return;
    /* Another root goes away with its last process, so this cannot wait. */
    module_seek_debug_files(module, root);
    close(root);
}

/* All processes of one word size share a vDSO, so ours serves unless the target is narrower. */
static void try_vdso(struct module *module, const struct module_request *request)
{
    const struct module_search *search = &module->set->search;
    bool is_like_ours = !request || (request->end > UINT32_MAX) == (sizeof(void *) == 8);
    struct image *image = NULL;
    int result = -ENOENT;

    if (is_like_ours && (search->kernel_is_ours || module->build_id[0]))
        result = process_own_vdso(&image);
    else if (request && search->targets_are_live)
        result = process_vdso(request, &image);
    if (result)
        return;
    if (module->build_id[0] && !image_has_build_id(image, module->build_id))
        image_free(image);
    else
        module->image = image;
}

static void describe_failure(struct module *module, int failure)
{
    bool has_evidence = module->build_id[0] || module->code_checksum || module->identity.inode;
    const char *cause = failure == -ESTALE && !has_evidence
                            ? "cannot be shown to be the one that ran"
                            : file_failure(failure);

    if (module->path[0] == '[' && module->set->search.targets_are_live)
        module_set_problem(module, "it could not be read from the process");
    else
        module_set_problem(module, "the file %s; pass report a copy of it with --symfs%s%s", cause,
                           module->build_id[0] ? " or --debug-dir: build id " : "",
                           module->build_id);
}

void module_open(struct module *module, const struct module_request *request)
{
    struct attempt attempt = {module, mapping_time(module->set), .failure = -ENOENT};
    bool is_live = request && module->set->search.targets_are_live;
    bool is_vdso = strcmp(module->path, "[vdso]") == 0;
    char downloaded[PATH_MAX];

    if (is_vdso)
        try_vdso(module, request);
    if (is_live && !is_vdso)
        try_live_process(&attempt, request);
    else
        try_copies(&attempt);
    if (!is_live && !is_vdso)
        try_file(&attempt, AT_ITS_PATH, AT_FDCWD, "%s", module->path);
    if (!is_live && !module->image && module->build_id[0] &&
        module_download(module, DOWNLOAD_EXECUTABLE, module->build_id, NULL, downloaded))
        try_file(&attempt, BY_IDENTITY, AT_FDCWD, "%s", downloaded);
    if (!module->image)
        describe_failure(module, attempt.failure);
}

bool module_is_outdated(const struct module *module, const struct module_request *request)
{
    const struct stat *opened = &module->image->status;
    char path[PATH_MAX];
    struct stat now;

    if (request->identity.build_id_size || !module->image->path)
        return false;
    if (stat(module->path, &now) || !same_inode(&now, opened)) {
        snprintf(path, sizeof(path), "/proc/%d/root%s", request->pid, module->path);
        if (stat(path, &now) || !same_inode(&now, opened))
            return false;
    }
    return now.st_size != opened->st_size ||
           timespec_ns(now.st_mtim) != timespec_ns(opened->st_mtim);
}
