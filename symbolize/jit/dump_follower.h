/* Reads a process's jit-PID.dump as it grows. A runtime announces that file by mapping it. */
#ifndef PMC_SYMBOLIZE_JIT_DUMP_FOLLOWER_H
#define PMC_SYMBOLIZE_JIT_DUMP_FOLLOWER_H

#include "internal/buffer.h"
#include "symbolize/elf/mapped.h"
#include "symbolize/jit/jitdump.h"
#include "symbolize/locate/search.h"

struct dump_follower {
    struct jitdump dump;
    /* What `dump` reads from, even once the file is deleted: a copy while that is small. */
    struct buffer copy;
    struct mapped files[2]; /* a mapping stays until a larger one has been made beside it */
    struct locator *locator;
    char *path;
    int32_t pid;
    uint64_t inode;
    int fd;          /* kept open while few others are, as the file may be deleted; or negative */
    int failure;     /* of the last try to open it */
    int map_failure; /* of the last try to map it; what was read before stays */
    bool is_too_large;
};

/* Whether a mapped file is named as a jitdump is. */
bool is_jitdump_path(const char *path);

/* NULL when memory runs out. */
struct dump_follower *dump_follower_new(struct locator *locator, const char *path,
                                        const struct module_request *request);
void dump_follower_free(struct dump_follower *follower);

/* Reads what is new. Returns 0 or -ENOMEM. */
int dump_follower_poll(struct dump_follower *follower);

/* Adds a notice for each part of the file that could not be read. */
void dump_follower_report(const struct dump_follower *follower, struct module_log *log);

#endif
