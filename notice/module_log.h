/*
 * What went wrong with one module. Looking up a name never fails: the code behind it answers
 * "unknown", and writes the reason here.
 */
#ifndef PMC_NOTICE_MODULE_LOG_H
#define PMC_NOTICE_MODULE_LOG_H

#include "notice/notices.h"

struct module_log {
    const char *name;    /* borrowed; the subject of its notices */
    bool *out_of_memory; /* borrowed; set when an allocation fails, and never cleared */
    char *problem;       /* why the module has no names at all, or NULL */
    struct notices notices;
};

/* Takes a non-zero `result` as a failure to allocate. Returns whether all went well. */
static inline bool log_check(struct module_log *log, int result)
{
    *log->out_of_memory |= result != 0;
    return !result;
}

static inline void log_notice(struct module_log *log, const struct notice *notice)
{
    log_check(log, notices_add(&log->notices, notice));
}

PRINTF_LIKE(2) void log_set_problem(struct module_log *log, const char *format, ...);
void log_free(struct module_log *log);

#endif
