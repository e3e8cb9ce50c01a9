/* A file in memory that needs no descriptor. */
#ifndef PMC_SYMBOLIZE_ELF_MAPPED_H
#define PMC_SYMBOLIZE_ELF_MAPPED_H

#include <signal.h>
#include <stddef.h>
#include <stdint.h>

/* Must not move while it is open. A zeroed one is closed. */
struct mapped {
    uint8_t *bytes; /* private and writable, as libelf wants them; a page of zeros follows */
    size_t size;
    volatile sig_atomic_t was_cut;
    struct mapped *next, **link; /* the handler's list; `link` is NULL with no file behind it */
};

/* These return 0 or a negative errno. */
int mapped_open(struct mapped *mapped, int fd, uint64_t offset, uint64_t size);
int mapped_open_read_only(struct mapped *mapped, int fd, uint64_t size);
int mapped_zeros(struct mapped *mapped, uint64_t size);
int mapped_copy(struct mapped *mapped, int fd, uint64_t offset, uint64_t size);

/* Zeros that cannot be written to, and so count against no limit on memory. */
int mapped_reserve(struct mapped *mapped, uint64_t size);

/* Make a part of that writable, and turn it back into zeros. It starts on a page. */
int mapped_commit(uint8_t *start, size_t size);
void mapped_drop(uint8_t *start, size_t size);

void mapped_close(struct mapped *mapped);

/*
 * Reading a mapped file that was truncated raises SIGBUS. While the guard is installed, what was
 * cut off reads as zeros instead. It is a process-wide handler, so the program must ask for it.
 */
void mapped_guard_install(void);
void mapped_guard_remove(void);

#endif
