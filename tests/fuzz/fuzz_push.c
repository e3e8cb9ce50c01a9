/* The input is an upload's bookmark, and also one --label on each line. Nothing is sent. */
#include "profiler/push/bookmark.h"
#include "profiler/push/labels.h"
#include "tests/fuzz/scratch.h"

static void read_bookmark(struct cursor bytes)
{
    struct bookmark bookmark;
    struct error error = {""};
    char series[sizeof(scratch_path)];

    scratch_write("out-pushed", bytes);
    snprintf(series, sizeof(series), "%s/out", scratch_directory);
    if (bookmark_open(&bookmark, series, "", &error))
        require(error.message[0]);
    else
        require(bookmark_acquire(&bookmark) &&
                !bookmark.stamp[strspn(bookmark.stamp, "0123456789-")]);
    bookmark_close(&bookmark);
}

static size_t count_of(char character, const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == character;
    return count;
}

/* No label that is accepted, and no command, can break out of the store's syntax. */
static void read_labels(char *lines)
{
    struct catalog *catalog = catalog_new();
    struct labels labels = {0};
    struct buffer name = {0};
    size_t in_braces = 0;

    require(catalog && catalog_add_fact(catalog, "command", lines) == 0);
    for (char *label; (label = strsep(&lines, "\n"));) {
        struct error error = {""};

        if (labels_add(&labels, label, &error))
            require(error.message[0]);
        else
            in_braces += strncmp(label, "service_name=", strlen("service_name=")) != 0;
    }
    labels_describe(&labels, &(struct view){.catalog = catalog}, &name);

    const char *text = buffer_text(&name);
    require(text[0] != '{' && count_of('{', text) == 1 && count_of('}', text) == 1);
    require(count_of(',', text) == (in_braces ? in_braces - 1 : 0));
    buffer_free(&name);
    vec_free(&labels.list);
    catalog_free(catalog);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup(size ? (const char *)data : "", size);

    require(text);
    read_bookmark(cursor_over(data, size));
    read_labels(text);
    free(text);
    return 0;
}
