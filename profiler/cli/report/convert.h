/* report --format recording: copies samples into a new recording. */
#ifndef PMC_CLI_CONVERT_H
#define PMC_CLI_CONVERT_H

#include "profiler/cli/report/request.h"

/* The output may be one of the inputs: it is replaced only on success. */
bool convert_recordings(struct request *request);

#endif
