#include "symbolize/jit/dump_follower.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "notice/modules.h"

#define MAX_DUMP_BYTES (1 << 30)
#define MAX_OPEN_DUMPS 16
/* A copy outlives overwriting, as by the next program after an exec. */
#define MAX_COPIED_BYTES (4 << 20)
#define RESIDENT_BYTES (4 << 20)

bool is_jitdump_path(const char *path)
{
    return fnmatch("jit-[0-9]*.dump", file_base_name(path), 0) == 0;
}

/* A file of the same name from a later process with that pid would give wrong names. */
static int open_at_path(const struct dump_follower *follower, int root)
{
    struct stat status;
    int fd = file_open_regular(root, follower->path, LINKS_REFUSED, &status);

    if (fd < 0 || !follower->inode || status.st_ino == follower->inode)
        return fd;
    close(fd);
    return -ESTALE;
}

/* Copies are looked for under their whole path, and at the top. */
static int open_copy(const struct dump_follower *follower)
{
    const char *given;
    char path[PATH_MAX];
    struct stat status;
    int fd = -ENOENT;

    for (size_t i = 0;
         fd < 0 && (given = module_search_directory(&follower->locator->search, i / 2)); i++) {
        snprintf(path, sizeof(path), "%s/%s", given,
                 i % 2 ? file_base_name(follower->path) : follower->path);
        fd = file_open_regular(AT_FDCWD, path, LINKS_FOLLOWED, &status);
    }
    return fd;
}

static int open_dump(const struct dump_follower *follower)
{
    bool is_live = follower->locator->search.targets_are_live;
    int root = is_live ? file_foreign_root(follower->pid) : -1;
    int fd = open_at_path(follower, root >= 0 ? root : AT_FDCWD);
    int copy = fd < 0 && !is_live ? open_copy(follower) : -1;

    if (root >= 0)
        close(root);
    return copy >= 0 ? copy : fd;
}

struct dump_follower *dump_follower_new(struct locator *locator, const char *path,
                                        const struct module_request *request)
{
    struct dump_follower *follower = malloc(sizeof(*follower));

    if (!follower)
        return NULL;
    *follower = (struct dump_follower){.locator = locator,
                                       .path = strdup(path),
                                       .pid = request->pid,
                                       .inode = request->identity.inode,
                                       .fd = -1};
    if (!follower->path) {
        free(follower);
        return NULL;
    }
    if (locator->search.targets_are_live && locator->open_dumps < MAX_OPEN_DUMPS)
        follower->fd = open_dump(follower);
    locator->open_dumps += follower->fd >= 0;
    return follower;
}

void dump_follower_free(struct dump_follower *follower)
{
    if (!follower)
        return;
    if (follower->fd >= 0) {
        close(follower->fd);
        follower->locator->open_dumps--;
    }
    jitdump_free(&follower->dump);
    buffer_free(&follower->copy);
    mapped_close(&follower->files[0]);
    mapped_close(&follower->files[1]);
    free(follower->path);
    free(follower);
}

/* These two return 0 or -ENOMEM. */
static int read_copy(struct dump_follower *follower, int fd, size_t size)
{
    struct buffer *copy = &follower->copy;
    uint8_t *room = buffer_room(copy, size - copy->size);

    if (!room)
        return -ENOMEM;

    ssize_t got = pread(fd, room, size - copy->size, (off_t)copy->size);
    copy->size += got > 0 ? (size_t)got : 0;
    return jitdump_feed(&follower->dump, cursor_over(copy->bytes, copy->size));
}

static int read_mapped(struct dump_follower *follower, int fd, size_t size)
{
    struct jitdump *dump = &follower->dump;
    bool first_is_open = follower->files[0].bytes;
    struct mapped *file = &follower->files[first_is_open];
    size_t fed = dump->file.left;

    follower->map_failure = mapped_open_read_only(file, fd, size);
    if (follower->map_failure)
        return 0;
    buffer_free(&follower->copy);
    mapped_close(&follower->files[!first_is_open]);
    while (fed < size) {
        fed += size - fed < RESIDENT_BYTES ? size - fed : RESIDENT_BYTES;
        if (jitdump_feed(dump, cursor_over(file->bytes, fed)))
            return -ENOMEM;
        /* Most of these pages are never read again. */
        madvise(file->bytes, fed, MADV_DONTNEED);
    }
    return 0;
}

int dump_follower_poll(struct dump_follower *follower)
{
    int fd = follower->fd >= 0 ? follower->fd : open_dump(follower);
    struct stat status;
    int result = 0;

    follower->failure = fd < 0 ? fd : 0;
    if (fd < 0)
        return 0;
    if (!follower->dump.is_damaged && !follower->is_too_large && fstat(fd, &status) == 0 &&
        (uint64_t)status.st_size > follower->dump.file.left) {
        follower->is_too_large = status.st_size > MAX_DUMP_BYTES;

        size_t size = follower->is_too_large ? MAX_DUMP_BYTES : (size_t)status.st_size;
        result = size <= MAX_COPIED_BYTES ? read_copy(follower, fd, size)
                                          : read_mapped(follower, fd, size);
    }
    if (fd != follower->fd)
        close(fd);
    return result;
}

void dump_follower_report(const struct dump_follower *follower, struct module_log *log)
{
    const struct jitdump *dump = &follower->dump;
    const char *name = file_base_name(follower->path);

    if (follower->map_failure == -ENOMEM)
        log_notice(
            log, NOTICE(notice_jitdump_out_of_room, .subject = name, .figures = {dump->file.left}));
    else if (follower->map_failure)
        log_notice(log, NOTICE(notice_jitdump_unmappable, .subject = name,
                               .detail = strerror(-follower->map_failure),
                               .figures = {dump->file.left}));
    else if (follower->is_too_large)
        log_notice(log, NOTICE(notice_jitdump_too_large, .subject = name,
                               .figures = {MAX_DUMP_BYTES >> 20}));
    if (dump->is_damaged)
        log_notice(log, NOTICE(notice_jitdump_damaged, .subject = name, .figures = {dump->parsed}));
    if (dump->lost_functions)
        log_notice(log, NOTICE(notice_jitdump_overwritten, .subject = name,
                               .figures = {dump->lost_functions}));
    if (dump->bad_records)
        log_notice(log, NOTICE(notice_jitdump_records_skipped, .subject = name,
                               .figures = {dump->bad_records}));
}
