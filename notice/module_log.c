#include "notice/module_log.h"

void log_set_problem(struct module_log *log, const char *format, ...)
{
    va_list arguments;

    free(log->problem);
    va_start(arguments, format);
    if (!log_check(log, vasprintf(&log->problem, format, arguments) < 0))
        log->problem = NULL;
    va_end(arguments);
}

void log_free(struct module_log *log)
{
    notices_free(&log->notices);
    free(log->problem);
}
