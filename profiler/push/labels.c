#include "profiler/push/labels.h"

#include <ctype.h>

#include "profiler/model/text.h"

/* The store allows 30 labels, and it and we add some. */
#define MOST_LABELS 20
#define LONGEST_KEY 1024
#define LONGEST_VALUE 2048

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."
#define SERVICE_CHARACTERS KEY_CHARACTERS "-/"
#define SERVICE_KEY "service_name="

/* `key` has the "=", and may go on after it. */
static const char *value_of(const struct labels *labels, const char *key)
{
    size_t length = strcspn(key, "=") + 1;

    vec_for_each(label, &labels->list)
        if (strncmp(*label, key, length) == 0)
            return *label + length;
    return NULL;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The store's syntax has no way to quote. */
static bool is_valid_value(const char *value)
{
    const char *at = value;
    uint32_t character;

    while ((character = text_next(&at)))
        if (character == TEXT_REPLACEMENT || (character == ' ' && at[-1] != ' '))
            return false;
    return value[strspn(value, " ")] && strlen(value) <= LONGEST_VALUE && !strpbrk(value, ",{}");
}

int labels_add(struct labels *labels, const char *label, struct error *error)
{
    int length = (int)strspn(label, KEY_CHARACTERS);

    if (!length || length > LONGEST_KEY || label[length] != '=' || isdigit((unsigned char)*label))
        return error_set(error, EINVAL,
                         "--label takes KEY=VALUE, where KEY has letters, digits, _ and . and does "
                         "not start with a digit, as in region=eu-1; not '%s'",
                         label);
    if (starts_with(label, "__") || starts_with(label, PROCESS_LABEL "=") ||
        starts_with(label, "pyroscope_spy="))
        return error_set(error, EINVAL, "the label %.*s is reserved; choose another key", length,
                         label);
    if (!is_valid_value(label + length + 1))
        return error_set(error, EINVAL,
                         "the value of the label %.*s must be 1 to %d bytes of UTF-8 text without "
                         "commas or braces",
                         length, label, LONGEST_VALUE);
    if (starts_with(label, SERVICE_KEY) &&
        label[length + 1 + strspn(label + length + 1, SERVICE_CHARACTERS)])
        return error_set(error, EINVAL, "a service_name may have only letters, digits and _ . - /");
    if (value_of(labels, label))
        return error_set(error, EINVAL, "the label %.*s is given twice; give it once", length,
                         label);
    if (labels->list.count == MOST_LABELS)
        return error_set(error, EINVAL, "the store has room for only %d labels of yours",
                         MOST_LABELS);
    return vec_push(&labels->list, label) ? error_no_memory(error) : 0;
}

static void append_as_name(struct buffer *text, const char *name, size_t length)
{
    for (size_t i = 0; i < length && i < LONGEST_KEY; i++)
        if (name[i] != '\'')
            buffer_append(text, strchr(SERVICE_CHARACTERS, name[i]) ? &name[i] : "_", 1);
}

/* The launched program, or else the name that all the processes share. */
static void append_default_service(const struct catalog *catalog, struct buffer *text)
{
    const char *command = catalog_fact(catalog, "command");
    size_t before = text->size;

    if (*command && *command != '-') {
        const char *end = *command == '\'' ? strchrnul(command + 1, '\'') : strchrnul(command, ' ');
        const char *slash = memrchr(command, '/', (size_t)(end - command));
        const char *name = slash ? slash + 1 : command;

        append_as_name(text, name, (size_t)(end - name));
    } else if (catalog->threads.count) {
        string_id name = catalog->threads.items[0].process_name;

        vec_for_each(thread, &catalog->threads)
            name = thread->process_name == name ? name : 0;
        append_as_name(text, catalog_text(catalog, name), strlen(catalog_text(catalog, name)));
    }
    if (text->size == before)
        buffer_append_text(text, "system");
}

void labels_describe(const struct labels *labels, const struct view *view, struct buffer *text)
{
    const char *service = value_of(labels, SERVICE_KEY);
    const char *host = catalog_fact(view->catalog, "host");
    const char *separator = "";

    if (service)
        buffer_append_text(text, service);
    else
        append_default_service(view->catalog, text);
    buffer_append_text(text, "{");
    if (*host && !value_of(labels, "host=")) {
        buffer_append_text(text, "host=");
        append_as_name(text, host, strlen(host));
        separator = ",";
    }
    vec_for_each(label, &labels->list) {
        if (starts_with(*label, SERVICE_KEY))
            continue;
        buffer_printf(text, "%s%s", separator, *label);
        separator = ",";
    }
    buffer_append_text(text, "}");
}

static bool is_clock(const struct view_event *event)
{
    return starts_with(event->name, "cpu-clock") || starts_with(event->name, "task-clock");
}

static bool is_first_clock(const struct view *view, size_t event)
{
    for (size_t i = 0; i < event; i++)
        if (is_clock(&view->events.items[i]))
            return false;
    return is_clock(&view->events.items[event]);
}

/*
 * The store files a sample type that contains one of these words under a series of its own choice:
 * "cpu-migrations" would count as CPU time. It looks only for lower case.
 */
static void capitalise_claimed_words(char *name)
{
    static const char *const claimed[] = {"cpu", "alloc_", "inuse_", "mutex_", "block_"};

    for (size_t i = 0; i < ARRAY_COUNT(claimed); i++)
        for (char *at; (at = strstr(name, claimed[i]));)
            for (size_t j = 0; claimed[i][j]; j++)
                at[j] = (char)toupper((unsigned char)at[j]);
}

static struct series_name plain_series_name(const struct view *view, size_t event)
{
    struct series_name name = {0};
    size_t length = 0;

    if (is_first_clock(view, event))
        return (struct series_name){"cpu"};
    if (strcmp(view->events.items[event].name, "off-cpu") == 0)
        return (struct series_name){"waiting"};
    for (const char *at = view->events.items[event].name; *at && length < 200; at++)
        if (isalnum((unsigned char)*at) && isascii(*at))
            name.text[length++] = *at;
        else if (length && name.text[length - 1] != '_' && at[1])
            name.text[length++] = '_';
    capitalise_claimed_words(name.text);
    return length ? name : (struct series_name){"event"};
}

struct series_name series_name_of(const struct view *view, size_t event)
{
    struct series_name name = plain_series_name(view, event);
    size_t length = strlen(name.text);

    /* The store would add up two events of one name. */
    for (size_t i = 0; i < event; i++)
        if (strcmp(plain_series_name(view, i).text, name.text) == 0)
            snprintf(name.text + length, sizeof(name.text) - length, "_%zu", event + 1);
    return name;
}
