/*
 * A module is one file's worth of code, known by its identity and never by its path or run-time
 * address. A set and its modules belong to one thread at a time.
 */
#ifndef PMC_SYMBOLIZE_MODULE_H
#define PMC_SYMBOLIZE_MODULE_H

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "internal/progress.h"
#include "internal/terms.h"
#include "notice/notices.h"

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
    /* Of an old recording, in seconds since 1970: a file written later is another build. Or 0. */
    uint64_t recorded_until;
    const struct recorded_kernel *recorded_kernel; /* when the kernel is not ours; or NULL */
};

struct module_set;
struct module;

struct module_set *module_set_new(const struct module_search *search);
void module_set_free(struct module_set *set);

/*
 * With live targets, gives the time (of monotonic_ns) of the record that is being handled. It shows
 * that a file was overwritten after it was mapped, and which JIT code an address held at the time.
 */
void module_set_advance(struct module_set *set, uint64_t time);

/*
 * The module behind a mapping, opened now, while its file can still be reached. A file that is
 * missing or does not match still gives a module, one without contents. The set owns it.
 * NULL only when memory runs out.
 */
struct module *module_set_get(struct module_set *set, const struct module_request *request);

/* The module of an earlier recording, as module_set_get. With no build id, the checksum decides. */
struct module *module_set_reopen(struct module_set *set, const char *path, const char *build_id,
                                 uint64_t code_checksum);

/* The module for a kernel address, which is also its address there. NULL when out of memory. */
struct module *module_set_kernel(struct module_set *set, uint64_t address);

/* Stands for addresses in no known mapping. */
struct module *module_set_unknown(struct module_set *set);

/* Dense from 0 within a set, so that callers can keep state of their own in an array. */
uint32_t module_index(const struct module *module);

enum module_kind module_kind(const struct module *module);
enum arch module_arch(const struct module *module);
const char *module_path(const struct module *module);

/* The file's base name, "[kernel]", "[jit]", ... */
const char *module_name(const struct module *module);

/* Lower-case hex, or "". */
const char *module_build_id(const struct module *module);

/* Stands in for a missing build id, and is 0 otherwise. */
uint64_t module_code_checksum(const struct module *module);

/* Why its file could not be used and what would help, or "". */
const char *module_problem(const struct module *module);

/* What else was doubtful or missing about it, so far. */
const struct notices *module_notices(const struct module *module);

/* Whether it is a program or a library, whether or not the file is at hand. */
bool module_is_file(const struct module *module);

/* Whether module_address gives file offsets. */
bool module_has_file_offsets(const struct module *module);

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

/* For dwarf_getcfi: its own .debug_frame or the debug file's, opened on first use, or NULL. */
Dwarf *module_dwarf(struct module *module);

/* The file's bytes from `address` to the end of their segment, or NULL. */
const uint8_t *module_bytes(struct module *module, uint64_t address, size_t *size);

struct code_range {
    uint64_t start, end; /* without the Thumb bit */
    bool is_thumb;
};

/* The sized function symbol that holds `address`, if there is one. */
bool module_symbol_range(struct module *module, uint64_t address, struct code_range *range);

/* The same, or for stripped code its unwind range; on 32-bit ARM, a guess from the code. */
bool module_function_range(struct module *module, uint64_t address, struct code_range *range);

/* The start of that range, which is quicker to find, or else `address` itself. */
uint64_t module_function_start(struct module *module, uint64_t address);

/* The demangled name of the function at `address`, or NULL. Valid until the next call. */
const char *module_function_name(struct module *module, uint64_t address);

/*
 * After the last sample, looks for names that come late: a JIT map written at exit, and files from
 * debuginfod, which would have held up the recording.
 */
void module_finish_names(struct module *module, struct progress *progress);

/* Whether memory ran out in any of the calls above that cannot say so themselves. */
bool module_set_failed(const struct module_set *set);

#endif
