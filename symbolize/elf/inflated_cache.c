/* A copy is the inflated ELF file, and then a checksum that runs on from the key's over that. */
#include "symbolize/elf/inflated_cache.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "internal/inflate.h"
#include "symbolize/elf/runtime_files.h"

/* A new layout takes a new name. */
#define NAME_PREFIX "pmcprof-debug-1-"
#define MAX_TOTAL_BYTES (64 << 20)
#define FREE_SPACE_DIVISOR 8 /* the directory is usually memory, which other programs need too */
#define UNUSED_SECONDS 3600

static void name_copy(const struct inflated_key *key, char name[NAME_MAX])
{
    snprintf(name, NAME_MAX, NAME_PREFIX "%s", key->build_id);
}

static bool is_right(const struct inflated_key *key, const struct image *copy)
{
    struct cursor rest = cursor_over(copy->file.bytes, copy->file.size);
    struct cursor contents = cursor_split(&rest, key->size);

    return rest.left == sizeof(uint32_t) &&
           cursor_u32(&rest) == checksum_extend(key->origin, contents);
}

struct image *inflated_cache_load(const struct inflated_key *key)
{
    struct image *copy = NULL;
    char name[NAME_MAX];

    name_copy(key, name);
    int fd = runtime_file_open(name);
    if (fd < 0)
        return NULL;
    if (image_from_fd(fd, 0, name, 0, &copy) == 0 && is_right(key, copy)) {
        futimens(fd, NULL);
    } else {
        image_free(copy);
        copy = NULL;
    }
    close(fd);
    return copy;
}

/*
 * Deletes the copy that is to be replaced and those that lie unused, and returns the size of the
 * rest. Copies in use are never pushed out, or a recording with many would rewrite all each time.
 */
static uint64_t sweep(DIR *directory, const char *replaced)
{
    uint64_t kept = 0;
    struct stat status;

    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (strncmp(entry->d_name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0 ||
            fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
            continue;

        bool is_spent =
            strcmp(entry->d_name, replaced) == 0 || status.st_mtime < time(NULL) - UNUSED_SECONDS;
        if (!is_spent || unlinkat(dirfd(directory), entry->d_name, 0))
            kept += (uint64_t)status.st_size;
    }
    return kept;
}

static bool make_room(const char *name, uint64_t size)
{
    int place = runtime_directory_open();

    if (place < 0)
        return false;

    int fd = openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    close(place);
    if (!directory) {
        if (fd >= 0)
            close(fd);
        return false;
    }

    struct statvfs system;
    uint64_t total = sweep(directory, name) + size;
    bool fits = total <= MAX_TOTAL_BYTES && fstatvfs(fd, &system) == 0 &&
                total <= (uint64_t)system.f_bavail * system.f_frsize / FREE_SPACE_DIVISOR;
    closedir(directory);
    return fits;
}

void inflated_cache_save(const struct inflated_key *key, const struct image *inflated)
{
    const struct mapped *file = &inflated->file;
    char name[NAME_MAX];

    name_copy(key, name);
    if (!make_room(name, file->size + sizeof(uint32_t)))
        return;

    uint32_t checksum = checksum_extend(key->origin, cursor_over(file->bytes, file->size));
    struct iovec parts[] = {{file->bytes, file->size}, {&checksum, sizeof(checksum)}};
    runtime_file_write(name, parts, ARRAY_COUNT(parts));
}
