#include "symbolize/kernel/kernel_cache.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "internal/inflate.h"
#include "os/kallsyms.h"
#include "os/procfs.h"
#include "symbolize/elf/runtime_files.h"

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

static size_t symbol_bytes(const struct kernel_table *table)
{
    return table->symbols.count * sizeof(struct kernel_symbol);
}

static uint32_t checksum_of(const struct kernel_table *table)
{
    uint32_t sum = checksum_extend(0, cursor_over(table->symbols.items, symbol_bytes(table)));

    return checksum_extend(sum, cursor_over(table->names.bytes, table->names.size));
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
    int fd = read_key(&key) ? runtime_file_open(FILE_NAME) : -1;

    if (fd < 0)
        return false;

    bool is_loaded = read_table(fd, &key, table);
    close(fd);
    if (!is_loaded)
        table->symbols.count = table->names.size = 0;
    return is_loaded;
}

void kernel_cache_save(const struct kernel_table *table)
{
    struct cache_header header = {.symbol_count = (uint32_t)table->symbols.count,
                                  .name_bytes = (uint32_t)table->names.size};
    struct iovec parts[] = {{&header, sizeof(header)},
                            {table->symbols.items, symbol_bytes(table)},
                            {table->names.bytes, table->names.size}};

    if (!read_key(&header.key))
        return;
    header.checksum = checksum_of(table);
    runtime_file_write(FILE_NAME, parts, ARRAY_COUNT(parts));
}
