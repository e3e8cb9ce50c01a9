#include "notice/released.h"

#include <limits.h>

/* These are the openings as they were released. They stay, however today's notices are worded. */
static const struct {
    const char *opening;
    enum notice_topic topic;
    const char *subject; /* NULL where it follows the opening */
} released[] = {
    {"names or lines are missing in ", TOPIC_MODULE_INCOMPLETE, NULL},
    {"names may be missing in ", TOPIC_MODULE_INCOMPLETE, NULL},
    {"inlined calls are missing in ", TOPIC_MODULE_INCOMPLETE, NULL},
    {"lines are missing in ", TOPIC_MODULE_INCOMPLETE, NULL},
    {"no names for ", TOPIC_MODULE_UNUSABLE, NULL},
    {"reading debug information was interrupted", TOPIC_LINES_INTERRUPTED, NULL},
    {"sampling cpu-clock instead of cycles: ", TOPIC_MACHINE, "no usable PMU"},
    {"measuring user mode only: ", TOPIC_MACHINE, ""},
};

int notices_add_released(struct notices *notices, const char *text)
{
    struct worded_notice notice = {.text = (char *)text};
    char subject[NAME_MAX + 1];

    for (size_t i = 0; i < ARRAY_COUNT(released); i++) {
        size_t length = strlen(released[i].opening);

        if (strncmp(text, released[i].opening, length) != 0)
            continue;

        const char *end = strstr(text + length, ": ");
        snprintf(subject, sizeof(subject), "%.*s", end ? (int)(end - text - length) : 0,
                 text + length);
        notice.topic = released[i].topic;
        notice.subject = released[i].subject ? (char *)released[i].subject : subject;
    }
    return notices_add_worded(notices, &notice);
}
