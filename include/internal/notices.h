/* Things the user must be told although the call succeeded. A zeroed list is empty. */
#ifndef PMC_INTERNAL_NOTICES_H
#define PMC_INTERNAL_NOTICES_H

#include <string.h>

#include "internal/error.h"
#include "internal/vec.h"

struct notices {
    VEC(char *) lines; /* owned; worded like an error's message */
};

/* Adds a line unless the list has it already. Returns 0 or -ENOMEM. */
PRINTF_LIKE(2) static inline int notices_add(struct notices *notices, const char *format, ...)
{
    va_list arguments;
    char *line;

    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0)
        return -ENOMEM;

    vec_for_each(known, &notices->lines) {
        if (strcmp(*known, line) == 0) {
            free(line);
            return 0;
        }
    }
    if (vec_push(&notices->lines, line)) {
        free(line);
        return -ENOMEM;
    }
    return 0;
}

static inline void notices_free(struct notices *notices)
{
    vec_for_each(line, &notices->lines)
        free(*line);
    vec_free(&notices->lines);
}

#endif
