/* Writing one report, for the commands report and script, and for record --report. */
#ifndef PMC_CLI_REPORT_H
#define PMC_CLI_REPORT_H

#include "profiler/cli/report/request.h"

struct report_request {
    struct request common;
    struct buffer events;
    const struct output_format *format;
    bool with_idle;
    bool with_source;
    const char *source_directory; /* or NULL */
    bool with_pids, with_time_of_day;
    bool is_quiet; /* the caller has shown the notices */
};

/* Reports an extension that stands for no format, and returns NULL. */
const struct output_format *format_of_path(const char *path);

/* As request_take_option, but -e may repeat. */
bool report_take_option(struct report_request *request, int option, const char *value);

bool report_write(struct report_request *request);
void report_request_free(struct report_request *request);

#endif
