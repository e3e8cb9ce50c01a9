#include "symbolize/elf/mapped.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "internal/error.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ZERO_PAGES (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

/* No holder of the lock touches mapped bytes, so the handler never waits for its own thread. */
static atomic_flag list_lock = ATOMIC_FLAG_INIT;
static struct mapped *open_files;
static struct sigaction earlier_action;
static size_t page_size;

static void lock_list(void)
{
    while (atomic_flag_test_and_set_explicit(&list_lock, memory_order_acquire))
        continue;
}

static void unlock_list(void)
{
    atomic_flag_clear_explicit(&list_lock, memory_order_release);
}

static bool replace_with_zeros(uintptr_t address)
{
    bool replaced = false;

    lock_list();
    for (struct mapped *file = open_files; file && !replaced; file = file->next) {
        size_t offset = (address - (uintptr_t)file->bytes) & ~(page_size - 1);

        if (offset >= file->size)
            continue;
        file->was_cut = 1;
        replaced = mmap(file->bytes + offset, file->size - offset, READ_WRITE,
                        ZERO_PAGES | MAP_FIXED, -1, 0) != MAP_FAILED;
    }
    unlock_list();
    return replaced;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;

    (void)context;
    if (info->si_code <= 0 || !replace_with_zeros((uintptr_t)info->si_addr)) {
        mapped_guard_remove();
        raise(number);
    }
    errno = saved_errno;
}

void mapped_guard_install(void)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};

    page_size = (size_t)getpagesize();
    sigaction(SIGBUS, &action, &earlier_action);
}

void mapped_guard_remove(void)
{
    sigaction(SIGBUS, &earlier_action, NULL);
}

static int map_zeros(struct mapped *mapped, uint64_t size, int protection)
{
    if (size > SIZE_MAX / 2)
        return -EFBIG;
    void *bytes = mmap(NULL, (size_t)size + (size_t)getpagesize(), protection, ZERO_PAGES, -1, 0);
    if (bytes == MAP_FAILED)
        return -ENOMEM;
    *mapped = (struct mapped){.bytes = bytes, .size = (size_t)size};
    return 0;
}

int mapped_zeros(struct mapped *mapped, uint64_t size)
{
    return map_zeros(mapped, size, READ_WRITE);
}

int mapped_reserve(struct mapped *mapped, uint64_t size)
{
    return map_zeros(mapped, size, PROT_READ);
}

int mapped_commit(uint8_t *start, size_t size)
{
    if (mprotect(start, size, READ_WRITE))
        return -ENOMEM;
    /* Taking the pages one fault at a time would cost as much as inflating into them. */
    madvise(start, size, MADV_HUGEPAGE);
    return 0;
}

void mapped_drop(uint8_t *start, size_t size)
{
    madvise(start, size, MADV_DONTNEED);
    mprotect(start, size, PROT_READ);
}

static int map_file(struct mapped *mapped, int fd, uint64_t offset, uint64_t size, int protection)
{
    int result = map_zeros(mapped, size, protection);

    if (result)
        return result;
    if (mmap(mapped->bytes, mapped->size, protection, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, fd,
             (off_t)offset) == MAP_FAILED) {
        result = error_code(errno);
        mapped_close(mapped);
        return result;
    }
    lock_list();
    mapped->next = open_files;
    mapped->link = &open_files;
    if (open_files)
        open_files->link = &mapped->next;
    open_files = mapped;
    unlock_list();
    return 0;
}

int mapped_open(struct mapped *mapped, int fd, uint64_t offset, uint64_t size)
{
    return map_file(mapped, fd, offset, size, READ_WRITE);
}

int mapped_open_read_only(struct mapped *mapped, int fd, uint64_t size)
{
    return map_file(mapped, fd, 0, size, PROT_READ);
}

int mapped_copy(struct mapped *mapped, int fd, uint64_t offset, uint64_t size)
{
    int result = mapped_zeros(mapped, size);

    for (size_t done = 0; !result && done < size;) {
        ssize_t got = pread(fd, mapped->bytes + done, mapped->size - done, (off_t)(offset + done));

        if (got > 0)
            done += (size_t)got;
        else if (!got || errno != EINTR)
            result = got ? error_code(errno) : -ESTALE;
    }
    if (result)
        mapped_close(mapped);
    return result;
}

void mapped_close(struct mapped *mapped)
{
    if (mapped->link) {
        lock_list();
        *mapped->link = mapped->next;
        if (mapped->next)
            mapped->next->link = mapped->link;
        unlock_list();
    }
    if (mapped->bytes)
        munmap(mapped->bytes, mapped->size + (size_t)getpagesize());
    *mapped = (struct mapped){0};
}
