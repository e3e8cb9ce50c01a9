/*
 * A library to preload into a glibc program. It fails allocation number $FAIL_ALLOCATION, counted
 * from 1, and writes to the file $ALLOCATION_LOG: that allocation's call stack, and at exit the
 * line "N allocations, M left".
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's own names */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);
void __libc_freeres(void);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int log_fd = -1;
static long doomed;
static atomic_long allocations, live;
static pid_t owner; /* a forked child's allocations never fail */

/* When memory runs out as it meets a unit, libdw 0.188 leaks, or leaves a table null and reads it.
 */
static bool is_spared(void *const *frames, int depth)
{
    Dl_info place;

    for (int i = 0; i < depth; i++)
        if (dladdr(frames[i], &place) && place.dli_sname &&
            strcmp(place.dli_sname, "dwarf_get_units") == 0)
            return true;
    return false;
}

static bool fails(void)
{
    void *frames[16];

    if (getpid() != owner || ++allocations != doomed)
        return false;

    int depth = backtrace(frames, 16);
    if (is_spared(frames, depth))
        return false;
    backtrace_symbols_fd(frames, depth, log_fd);
    errno = ENOMEM;
    return true;
}

static void *counted(void *block)
{
    live += block != NULL;
    return block;
}

void *malloc(size_t size)
{
    return fails() ? NULL : counted(__libc_malloc(size));
}

void *calloc(size_t nmemb, size_t size)
{
    return fails() ? NULL : counted(__libc_calloc(nmemb, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return fails() ? NULL : counted(__libc_memalign(alignment, size));
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    *memptr = aligned_alloc(alignment, size);
    return *memptr ? 0 : ENOMEM;
}

void free(void *ptr)
{
    live -= ptr != NULL;
    __libc_free(ptr);
}

void *realloc(void *ptr, size_t size)
{
    if (!ptr)
        return malloc(size);
    live -= size == 0;
    return size && fails() ? NULL : __libc_realloc(ptr, size);
}

/* Runs after the program's own exit handlers, since it was registered before them. */
static void finish(void)
{
    if (getpid() != owner)
        return;
    owner = 0;
    __libc_freeres(); /* frees what the C library keeps for itself */
    dprintf(log_fd, "%ld allocations, %ld left\n", allocations, live);
}

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("ALLOCATION_LOG"), *number = getenv("FAIL_ALLOCATION");
    void *frame;

    if (!path || !number)
        abort();
    backtrace(&frame, 1);   /* its first call loads a library, which allocates */
    unsetenv("LD_PRELOAD"); /* the programs that it starts are left alone */
    log_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    doomed = strtol(number, NULL, 10);
    owner = getpid();
    atexit(finish);
}
