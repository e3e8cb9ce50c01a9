/* What is known of a file that ran, and where it may be looked for. */
#ifndef PMC_SYMBOLIZE_LOCATE_SEARCH_H
#define PMC_SYMBOLIZE_LOCATE_SEARCH_H

#include "notice/module_log.h"
#include "symbolize/elf/image.h"

#define MAX_HELD_DIRECTORIES 16

/* Fields that are not known are 0. */
struct file_identity {
    uint8_t build_id[BUILD_ID_MAX_BYTES];
    uint8_t build_id_size;
    uint32_t device_major, device_minor;
    uint64_t inode, inode_generation;
    uint64_t part; /* the module set's own: tells apart several modules of one file */
};

/* What the kernel says of one executable mapping. */
struct module_request {
    const char *path; /* or "[vdso]", "//anon", "[sigpage]", ... */
    struct file_identity identity;
    int32_t pid;
    uint64_t start, end, file_offset;
    bool is_from_proc; /* it was read from /proc, so earlier mappings may have gone unseen */
};

/* The strings are borrowed for the life of the module set. */
struct module_search {
    const char *symfs; /* or NULL */
    const char *const *debug_dirs;
    size_t debug_dir_count;
    bool use_debuginfod;
    bool asks_runtimes;           /* --jit: a running JVM may be told to write its perf map */
    bool targets_were_launched;   /* so --jit can set their environment */
    const char *command_with_jit; /* this recording's command line with --jit added, or NULL */
    bool targets_are_live;        /* pids are this machine's, now: /proc/PID may be consulted */
    bool kernel_is_ours; /* kernel addresses and the vDSO are those of the running kernel */
    /* Of an old recording, in seconds since 1970: a file written later is another build. Or 0. */
    uint64_t recorded_until;
    uint64_t recorded_from; /* likewise: a JIT map that was written earlier is another process's */
    bool
        times_are_monotonic; /* an old recording's times are of CLOCK_MONOTONIC, as live ones are */
    const struct recorded_kernel *recorded_kernel; /* when the kernel is not ours; or NULL */
};

struct held_directory {
    int fd;
    unsigned users; /* 0 in a free entry */
};

/* The state that all searches of one module set share. */
struct locator {
    struct module_search search;
    uint64_t now;          /* from module_set_advance, with live targets; else 0 */
    uint64_t record_time;  /* the same, for any source */
    uint64_t created_at;   /* of monotonic_ns */
    uint64_t copied_bytes; /* of the files that were read whole in place of being mapped */
    struct held_directory held[MAX_HELD_DIRECTORIES]; /* the /tmp of containers with JIT code */
    size_t open_dumps;                                /* jitdump files that are kept open */
    bool out_of_memory;
};

struct wanted_file {
    struct locator *locator;
    struct module_log *log;
    const char *path; /* of the archive, for a library inside one */
    struct file_identity identity;
    char build_id[BUILD_ID_TEXT_BYTES]; /* or "" */
    uint64_t code_checksum;             /* or 0 */
    uint64_t member_offset;             /* where it begins in the archive at `path`, or 0 */
    bool seeks_member;                  /* it is the member that holds the mapping */
    const struct image *earlier;        /* what this path and inode held before, or NULL */
};

/* The directories that the user gave: each --debug-dir, then --symfs. NULL after the last. */
static inline const char *module_search_directory(const struct module_search *search, size_t number)
{
    if (number < search->debug_dir_count)
        return search->debug_dirs[number];
    return number == search->debug_dir_count ? search->symfs : NULL;
}

#endif
