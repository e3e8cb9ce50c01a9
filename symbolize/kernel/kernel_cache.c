#include "symbolize/kernel/kernel_cache.h"

#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <zlib.h>

#include "os/kallsyms.h"
#include "os/procfs.h"
#include "symbolize/elf/files.h"

/* A new layout takes a new name. */
#define FILE_NAME "pmcprof-kernel-symbols-1"
#define MAX_SYMBOLS (1U << 22)
#define MAX_NAME_BYTES (1U << 28)

struct cache_key {
    char boot_id[40];
    char first_lines[512]; /* they differ when the kernel has come to hide its addresses */
};

/* The symbols and then their names follow it. */
struct cache_header {
    struct cache_key key;
    uint32_t symbol_count, name_bytes, checksum;
};

/* A container may have mounted a file of its own there, which says nothing about this boot. */
static bool read_from_kernel(const char *path, char *text, size_t size)
{
    struct statfs system;

    return statfs(path, &system) == 0 && system.f_type == PROC_SUPER_MAGIC &&
           procfs->read_file(path, text, size) > 0;
}

static bool read_key(struct cache_key *key)
{
    return read_from_kernel("/proc/sys/kernel/random/boot_id", key->boot_id,
                            sizeof(key->boot_id)) &&
           read_from_kernel(KALLSYMS_PATH, key->first_lines, sizeof(key->first_lines));
}

static bool is_ours_alone(int fd, mode_t forbidden)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & forbidden);
}

/* Negative unless only we can put files there. Under sudo, the variable may be another user's. */
static int open_directory(void)
{
    const char *choices[] = {getenv("XDG_RUNTIME_DIR"), "/run"};

    for (size_t i = 0; i < ARRAY_COUNT(choices); i++) {
        int fd = choices[i] ? open(choices[i], O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

        if (fd >= 0 && is_ours_alone(fd, S_IWGRP | S_IWOTH))
            return fd;
        if (fd >= 0)
            close(fd);
    }
    return -1;
}

static size_t symbol_bytes(const struct kernel_table *table)
{
    return table->symbols.count * sizeof(struct kernel_symbol);
}

static uint32_t checksum_of(const struct kernel_table *table)
{
    uLong sum = crc32_z(0, (const Bytef *)table->symbols.items, symbol_bytes(table));

    return (uint32_t)crc32_z(sum, table->names.bytes, table->names.size);
}

static bool stays_in_bounds(const struct kernel_table *table)
{
    vec_for_each(symbol, &table->symbols)
        if (symbol->owner || (symbol->name != KERNEL_NOT_CODE && symbol->name >= table->names.size))
            return false;
    return table->names.bytes[table->names.size - 1] == 0;
}

static bool read_table(int fd, const struct cache_key *key, struct kernel_table *table)
{
    struct cache_header header;

    if (read(fd, &header, sizeof(header)) != sizeof(header) ||
        memcmp(&header.key, key, sizeof(*key)) != 0 || !header.symbol_count ||
        header.symbol_count > MAX_SYMBOLS || !header.name_bytes ||
        header.name_bytes > MAX_NAME_BYTES || vec_reserve(&table->symbols, header.symbol_count) ||
        !buffer_room(&table->names, header.name_bytes))
        return false;
    table->symbols.count = header.symbol_count;
    table->names.size = header.name_bytes;

    struct iovec parts[] = {{table->symbols.items, symbol_bytes(table)},
                            {table->names.bytes, table->names.size}};
    return readv(fd, parts, ARRAY_COUNT(parts)) == (ssize_t)(parts[0].iov_len + parts[1].iov_len) &&
           checksum_of(table) == header.checksum && stays_in_bounds(table);
}

bool kernel_cache_load(struct kernel_table *table)
{
    struct cache_key key = {0};
    struct stat status;
    int directory = read_key(&key) ? open_directory() : -1;

    if (directory < 0)
        return false;

    int fd = file_open_regular(directory, "/" FILE_NAME, LINKS_REFUSED, &status);
    close(directory);
    if (fd < 0)
        return false;

    bool is_loaded = is_ours_alone(fd, S_IRWXG | S_IRWXO) && read_table(fd, &key, table);
    close(fd);
    if (!is_loaded)
        table->symbols.count = table->names.size = 0;
    return is_loaded;
}

/* No lock is needed: a reader of a half-written file finds its checksum wrong, and ignores it. */
void kernel_cache_save(const struct kernel_table *table)
{
    struct cache_header header = {.symbol_count = (uint32_t)table->symbols.count,
                                  .name_bytes = (uint32_t)table->names.size};
    struct iovec parts[] = {{&header, sizeof(header)},
                            {table->symbols.items, symbol_bytes(table)},
                            {table->names.bytes, table->names.size}};
    size_t size = sizeof(header) + symbol_bytes(table) + table->names.size;
    struct rlimit limit;
    bool may_write = getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= size;
    int directory = may_write && read_key(&header.key) ? open_directory() : -1;

    if (directory < 0)
        return;
    header.checksum = checksum_of(table);
    unlinkat(directory, FILE_NAME, 0);

    int fd = openat(directory, FILE_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0) {
        if (writev(fd, parts, ARRAY_COUNT(parts)) != (ssize_t)size)
            unlinkat(directory, FILE_NAME, 0);
        close(fd);
    }
    close(directory);
}
