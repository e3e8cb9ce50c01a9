/* Writing a command's result. */
#ifndef PMC_CLI_REPORTING_H
#define PMC_CLI_REPORTING_H

#include "profiler/cli/common/cli.h"
#include "profiler/output/output.h"

/*
 * A result goes to `path`, or to standard output when that is NULL or "-". These report a failure
 * themselves. result_check changes nothing, and only serves to fail before long work: result_open
 * judges the file anew, by the descriptor that it writes to.
 */
bool result_check(const char *path, bool is_binary);
FILE *result_open(const char *path);
FILE *result_open_private(const char *path); /* only its owner can read a file made so */
bool result_close(FILE *out, const char *path, int writer_result);

bool result_is_standard_output(const char *path);

/* The width and colour that suit the stream. */
struct output_options result_options(FILE *out);

/* For record --report: whether `out` has a known extension and can be written. Reports why not. */
bool report_check_output(const char *out);

/*
 * Writes the report that the extension of `out` stands for. It prints errors, but leaves the
 * recording's warnings to the caller. Returns an exit status.
 */
int report_to_file(const char *recording, const char *out);

#endif
