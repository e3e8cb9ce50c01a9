#include "profiler/event/kernel.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int or_errno(long result)
{
    return result < 0 ? error_code(errno) : (int)result;
}

static int real_open(const struct perf_event_attr *attr, int32_t tid, int cpu, int group_fd)
{
    struct perf_event_attr copy = *attr; /* on E2BIG the kernel writes to it */

    copy.size = sizeof(copy);
    return or_errno(syscall(SYS_perf_event_open, &copy, tid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC));
}

static int real_read(int fd, void *bytes, size_t size)
{
    return or_errno(read(fd, bytes, size));
}

static int real_control(int fd, unsigned long request, uintptr_t argument)
{
    return or_errno(ioctl(fd, request, argument));
}

static int real_map(int fd, size_t size, void **base)
{
    /* Without PROT_WRITE the kernel would overwrite unread records. */
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (mapped == MAP_FAILED)
        return error_code(errno);
    *base = mapped;
    return 0;
}

static void real_unmap(void *base, size_t size)
{
    munmap(base, size);
}

static void real_close(int fd)
{
    close(fd);
}

static int real_read_file(const char *path, char *bytes, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    size_t done = 0;
    int got = 0;

    if (fd < 0)
        return error_code(errno);
    while (done < size && (got = real_read(fd, bytes + done, size - done)) > 0)
        done += (size_t)got;
    close(fd);
    return got < 0 ? got : (int)done;
}

static int real_list(const char *path, struct names *names)
{
    DIR *directory = opendir(path);
    int result = 0;

    if (!directory)
        return error_code(errno);
    for (struct dirent *entry; !result && (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            result = names_add(names, entry->d_name);
    closedir(directory);
    return result;
}

static const struct kernel real_kernel = {
    .open = real_open,
    .read = real_read,
    .control = real_control,
    .map = real_map,
    .unmap = real_unmap,
    .close = real_close,
    .read_file = real_read_file,
    .list = real_list,
};

const struct kernel *kernel = &real_kernel;

static int read_text(char *text, size_t size, const char *path_format, va_list arguments)
{
    char path[PATH_MAX];

    vsnprintf(path, sizeof(path), path_format, arguments);
    int result = kernel->read_file(path, text, size - 1);
    size_t length = result > 0 ? (size_t)result : 0;

    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = 0;
    return result < 0 ? result : 0;
}

int kernel_text(char *text, size_t size, const char *path_format, ...)
{
    va_list arguments;

    va_start(arguments, path_format);
    int result = read_text(text, size, path_format, arguments);
    va_end(arguments);
    return result;
}

int64_t kernel_number(int64_t otherwise, const char *path_format, ...)
{
    va_list arguments;
    char text[32], *end;

    va_start(arguments, path_format);
    read_text(text, sizeof(text), path_format, arguments);
    va_end(arguments);

    int64_t value = strtoll(text, &end, 10);
    return end == text ? otherwise : value;
}

int kernel_field(char *text, size_t size, const char *key, const char *format, ...)
{
    va_list arguments;
    char file[8192], *rest;
    size_t key_length = strlen(key);

    va_start(arguments, format);
    int result = read_text(file, sizeof(file), format, arguments);
    va_end(arguments);

    text[0] = 0;
    for (char *line = strtok_r(file, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (strncmp(line, key, key_length) != 0)
            continue;
        const char *colon = line + key_length + strspn(line + key_length, " \t");
        if (*colon == ':') {
            snprintf(text, size, "%s", colon + 1 + strspn(colon + 1, " \t"));
            return 0;
        }
    }
    return result ? result : -ENODATA;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

int kernel_list(struct names *names, const char *path_format, ...)
{
    va_list arguments;
    char path[PATH_MAX];

    va_start(arguments, path_format);
    vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);

    *names = (struct names){0};
    int result = kernel->list(path, names);
    vec_sort(&names->list, compare_names);
    return result;
}

int names_add(struct names *names, const char *name)
{
    char *copy = strdup(name);

    if (copy && !vec_push(&names->list, copy))
        return 0;
    free(copy);
    return -ENOMEM;
}

void names_free(struct names *names)
{
    vec_for_each(name, &names->list)
        free(*name);
    vec_free(&names->list);
}

const char *names_find(const struct names *names, const char *name)
{
    const char *found = NULL;

    vec_for_each(candidate, &names->list) {
        if (strcmp(*candidate, name) == 0)
            return *candidate;
        if (strcasecmp(*candidate, name) == 0)
            found = *candidate;
    }
    return found;
}
