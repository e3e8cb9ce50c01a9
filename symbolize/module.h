/*
 * A module is one file's worth of code, known by its identity and never by its path or run-time
 * address. A set and its modules belong to one thread at a time.
 */
#ifndef PMC_SYMBOLIZE_MODULE_H
#define PMC_SYMBOLIZE_MODULE_H

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "internal/terms.h"

/* Fields that are not known are 0. */
struct file_identity {
    uint8_t build_id[20];
    uint8_t build_id_size;
    uint32_t device_major, device_minor;
    uint64_t inode, inode_generation;
};

/* What the kernel says of one executable mapping. */
struct module_request {
    const char *path; /* or "[vdso]", "//anon", "[sigpage]", ... */
    struct file_identity identity;
    int32_t pid;
    uint64_t start, end;
};

/* The strings are borrowed for the life of the set. */
struct module_search {
    const char *symfs; /* or NULL */
    const char *const *debug_dirs;
    size_t debug_dir_count;
    bool use_debuginfod;
    bool targets_are_live; /* pids are this machine's, now: /proc/PID may be consulted */
    bool kernel_is_ours;   /* kernel addresses and the vDSO are those of the running kernel */
};

struct module_set;
struct module;

struct module_set *module_set_new(const struct module_search *search);
void module_set_free(struct module_set *set);

/*
 * The module behind a mapping, opened now, while its file can still be reached. A file that is
 * missing or does not match still gives a module, one without contents. The set owns it.
 * NULL only when memory runs out.
 */
struct module *module_set_get(struct module_set *set, const struct module_request *request);

/* The module for a kernel address, which is also its address there. NULL when out of memory. */
struct module *module_set_kernel(struct module_set *set, uint64_t address);

/* Stands for addresses in no known mapping. */
struct module *module_set_unknown(struct module_set *set);

/* Dense from 0 within a set, so that callers can keep state of their own in an array. */
uint32_t module_index(const struct module *module);

enum module_kind module_kind(const struct module *module);
enum arch module_arch(const struct module *module);
const char *module_path(const struct module *module);

/*
 * The module's own address for a run-time one, which lies at `file_offset`: the ELF address; the
 * file offset where the file is not at hand; the run-time address itself in JIT code.
 */
uint64_t module_address(const struct module *module, uint64_t runtime_address,
                        uint64_t file_offset);

/* The mapped file, or NULL when it is not at hand. */
Elf *module_elf(struct module *module);

/* Its separate debug file, found on first use, or else NULL. */
Elf *module_debug_elf(struct module *module);

/* Its DWARF, its own or the debug file's, opened on first use (which can be slow), or NULL. */
Dwarf *module_dwarf(struct module *module);

/* The file's bytes from `address` to the end of their segment, or NULL. */
const uint8_t *module_bytes(struct module *module, uint64_t address, size_t *size);

struct code_range {
    uint64_t start, end; /* without the Thumb bit */
    bool is_thumb;
};

/* The sized function symbol that holds `address`, if there is one. */
bool module_symbol_range(struct module *module, uint64_t address, struct code_range *range);

#endif
