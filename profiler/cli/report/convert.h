/* report --format recording: copies samples into a new recording, where other formats read a view.
 */
#ifndef PMC_CLI_CONVERT_H
#define PMC_CLI_CONVERT_H

#include "profiler/cli/common/reporting.h"

/* `out` may be one of the inputs: it is replaced only on success. Returns an exit status. */
int convert_recordings(const struct inputs *inputs, const struct sample_filter *filter,
                       const struct view_options *options, const char *out);

#endif
