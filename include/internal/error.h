/* Library calls return 0 or a negative errno, and explain a failure in a struct error. */
#ifndef PMC_INTERNAL_ERROR_H
#define PMC_INTERNAL_ERROR_H

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

struct error {
    /* One line with the cause and then the remedy: lower case first, no final newline. */
    char message[768];
};

PRINTF_LIKE(2) static inline void error_describe(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
}

static inline int error_code(int errnum)
{
    return errnum > 0 ? -errnum : -EIO;
}

/*
 * Sets the message and yields -errnum. A macro, so that static analysis sees a negative result.
 * errnum is evaluated last: copy errno to a variable first.
 */
#define error_set(error, errnum, ...) (error_describe(error, __VA_ARGS__), error_code(errnum))

static inline int error_no_memory(struct error *error)
{
    return error_set(error, ENOMEM, "out of memory");
}

#endif
