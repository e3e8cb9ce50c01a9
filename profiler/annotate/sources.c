#include "profiler/annotate/sources.h"

#include <ctype.h>
#include <limits.h>
#include <unistd.h>

#include "symbolize/elf/files.h"

#define MAX_SOURCE_BYTES (32 << 20)
#define MAX_LINES_SEARCHED 400

/* Under the directory, tries ever shorter tails of the path, and at last the path itself. */
static int open_source(const char *directory, const char *path, struct stat *status)
{
    for (const char *tail = path; directory && tail; tail = strchr(tail, '/')) {
        char moved[PATH_MAX];

        tail += strspn(tail, "/");
        if ((size_t)snprintf(moved, sizeof(moved), "%s/%s", directory, tail) >= sizeof(moved))
            continue;

        int fd = file_open_regular(AT_FDCWD, moved, LINKS_FOLLOWED, status);
        if (fd >= 0)
            return fd;
    }
    return file_open_regular(AT_FDCWD, path, LINKS_FOLLOWED, status);
}

/* Reads no more than the size that fstat gave: under /proc that is 0, and reading may block. */
static int read_text(int fd, size_t size, struct source_file *file)
{
    size_t filled = 0;

    file->text = calloc(size + 1, 1);
    if (!file->text)
        return -ENOMEM;
    while (filled < size) {
        ssize_t count = read(fd, file->text + filled, size - filled);

        if (count < 0)
            return error_code(errno);
        if (count == 0)
            break;
        filled += (size_t)count;
    }
    return filled && strlen(file->text) == filled ? 0 : -EILSEQ;
}

/* As compilers count them: a line ends at LF, CR LF or a lone CR. */
static int split_lines(struct source_file *file)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *line = file->text;

    if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line += strlen(byte_order_mark);
    while (*line) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end != 0) + (end[0] == '\r' && end[1] == '\n');

        *end = 0;
        if (vec_push(&file->lines, line))
            return -ENOMEM;
        line = next;
    }
    return 0;
}

static const char *source_failure(int code)
{
    switch (code) {
    case -ENOENT:
    case -ENOTDIR:
        return "it is missing";
    case -ENODEV:
    case -EISDIR:
        return "it is not a regular file";
    case -EFBIG:
        return "it is larger than 32 MB";
    case -EILSEQ:
        return "it holds no text, or is in UTF-16";
    default:
        return strerror(-code);
    }
}

static int load_source(struct sources *sources, struct source_file *file, uint64_t built)
{
    struct stat status;
    int fd = open_source(sources->directory, file->path, &status);
    int result = fd;

    if (fd >= 0) {
        result = status.st_size > MAX_SOURCE_BYTES ? -EFBIG
                                                   : read_text(fd, (size_t)status.st_size, file);
        close(fd);
    }
    if (result == -ENOMEM)
        return result;
    if (result < 0)
        return notices_add_text(sources->notices,
                                "cannot show the source %s: %s; name its tree with --source-dir",
                                file->path, source_failure(result));
    if (timespec_ns(status.st_mtim) > built &&
        notices_add_text(
            sources->notices,
            "the source %s is newer than the binary that was recorded, so its lines may "
            "have moved; if it was edited, build and record again",
            file->path))
        return -ENOMEM;
    return split_lines(file);
}

const struct source_file *sources_get(struct sources *sources, const char *path, uint64_t built)
{
    vec_for_each(known, &sources->files)
        if (strcmp((*known)->path, path) == 0)
            return *known;

    struct source_file *file = calloc(1, sizeof(*file));
    char *copy = strdup(path);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    if (!file || !copy || vec_push(&sources->files, file)) {
        free(file);
        free(copy);
        return NULL;
    }
    file->path = copy;
    return load_source(sources, file, built) ? NULL : file;
}

void sources_free(struct sources *sources)
{
    vec_for_each(file, &sources->files) {
        free((*file)->path);
        free((*file)->text);
        vec_free(&(*file)->lines);
        free(*file);
    }
    vec_free(&sources->files);
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* The last word before the parameters, outside any template arguments. */
static size_t find_bare_name(const char *function, const char **word)
{
    size_t depth = 0, length = 0;

    for (const char *at = function; *at && (depth || *at != '(' || !length); at++) {
        if (*at == '<' || *at == '(' || *at == '[') {
            depth++;
        } else if (depth) {
            depth -= *at == '>' || *at == ')' || *at == ']';
        } else if (is_word_character(*at)) {
            if (at == function || !is_word_character(at[-1])) {
                *word = at;
                length = 0;
            }
            length++;
        }
    }
    return length;
}

/* A declaration ends in ';', and a recursive call does so too or lies within an expression. */
static bool is_heading(const char *line, const char *word, size_t length)
{
    if (strchr(line, ';') && !strchr(line, '{'))
        return false;

    int depth = 0;
    for (const char *at = line; *at && *at != '=' && *at != '{'; at++) {
        depth += (*at == '(') - (*at == ')');
        if (!depth && strncmp(at, word, length) == 0 && !is_word_character(at[length]) &&
            (at == line || !is_word_character(at[-1])))
            return true;
    }
    return false;
}

static size_t indentation(const char *line)
{
    return strspn(line, " \t");
}

bool source_find_definition(const struct source_file *file, const char *function, uint32_t *first,
                            uint32_t *last)
{
    const char *word = function;
    size_t length = find_bare_name(function, &word);
    uint32_t heading = *first;

    for (; length && heading && *first - heading < MAX_LINES_SEARCHED; heading--) {
        const char *line = source_line(file, heading);

        if (is_heading(line, word, length))
            break;
    }
    if (!length || !heading || *first - heading == MAX_LINES_SEARCHED)
        return false;
    *first = heading;

    size_t margin = indentation(source_line(file, heading));
    if (heading == *last && strchr(source_line(file, heading), '}'))
        return true;
    for (uint32_t end = *last; end <= file->lines.count && end - *last < MAX_LINES_SEARCHED;
         end++) {
        const char *line = source_line(file, end);
        char opening = line[indentation(line)];

        if (indentation(line) <= margin && (opening == '}' || opening == '{') &&
            strchr(line, '}')) {
            *last = end;
            break;
        }
    }
    return true;
}
