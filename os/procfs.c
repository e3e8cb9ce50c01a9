#include "os/procfs.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <strings.h>
#include <unistd.h>

static bool is_foreign;

/* NSpid has one number for each namespace from that of /proc down to ours. */
static void compare_namespaces(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    char line[256];

    /* To the /proc of a namespace below ours, we do not exist. */
    if (!status) {
        is_foreign = errno == ENOENT && access("/proc/1", F_OK) == 0;
        return;
    }
    while (fgets(line, sizeof(line), status))
        if (strncmp(line, "NSpid:", 6) == 0)
            is_foreign |= strchr(line, '\t') != strrchr(line, '\t');
        else if (strncmp(line, "Tgid:", 5) == 0)
            is_foreign |= strtol(line + 5, NULL, 10) != getpid();
    fclose(status);
}

bool procfs_is_foreign(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, compare_namespaces);
    return is_foreign;
}

static bool is_of_wrong_process(const char *path)
{
    return strncmp(path, "/proc/", 6) == 0 && isdigit((unsigned char)path[6]) &&
           procfs_is_foreign();
}

static int real_read_file(const char *path, char *bytes, size_t size)
{
    if (is_of_wrong_process(path))
        return -ENXIO;

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    size_t done = 0;
    ssize_t got = 0;

    if (fd < 0)
        return error_code(errno);
    while (done < size && (got = read(fd, bytes + done, size - done)) > 0)
        done += (size_t)got;

    int result = got < 0 ? error_code(errno) : (int)done;
    close(fd);
    return result;
}

static int real_list(const char *path, struct names *names)
{
    if (is_of_wrong_process(path))
        return -ENXIO;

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

static const struct procfs real_procfs = {.read_file = real_read_file, .list = real_list};

const struct procfs *procfs = &real_procfs;

static int read_text(char *text, size_t size, const char *path_format, va_list arguments)
{
    char path[PATH_MAX];

    vsnprintf(path, sizeof(path), path_format, arguments);
    int result = procfs->read_file(path, text, size - 1);
    size_t length = result > 0 ? (size_t)result : 0;

    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = 0;
    return result < 0 ? result : 0;
}

int procfs_text(char *text, size_t size, const char *path_format, ...)
{
    va_list arguments;

    va_start(arguments, path_format);
    int result = read_text(text, size, path_format, arguments);
    va_end(arguments);
    return result;
}

int64_t procfs_number(int64_t otherwise, const char *path_format, ...)
{
    va_list arguments;
    char text[32], *end;

    va_start(arguments, path_format);
    read_text(text, sizeof(text), path_format, arguments);
    va_end(arguments);

    int64_t value = strtoll(text, &end, 10);
    return end == text ? otherwise : value;
}

int procfs_field(char *text, size_t size, const char *key, const char *format, ...)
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

FILE *procfs_open(const char *path_format, ...)
{
    va_list arguments;
    char path[PATH_MAX];

    va_start(arguments, path_format);
    vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);
    if (!is_of_wrong_process(path))
        return fopen(path, "re");
    errno = ENXIO;
    return NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

int procfs_list(struct names *names, const char *path_format, ...)
{
    va_list arguments;
    char path[PATH_MAX];

    va_start(arguments, path_format);
    vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);

    *names = (struct names){0};
    int result = procfs->list(path, names);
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
