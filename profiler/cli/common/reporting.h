/* What the commands that read recordings share: loading them, and writing a result. */
#ifndef PMC_CLI_REPORTING_H
#define PMC_CLI_REPORTING_H

#include "profiler/capture/input.h"
#include "profiler/cli/common/cli.h"
#include "profiler/output/output.h"

/* Recordings to read, and where else to look for their binaries. It borrows its strings. */
struct inputs {
    VEC(const char *) paths; /* none stands for DEFAULT_RECORDING */
    VEC(const char *) debug_dirs;
    const char *symfs;
    bool use_debuginfod;
    bool skip_lines;
    bool is_one_of_several; /* the command loads others apart, so messages must say which */
};

enum {
    OPTION_SYMFS = 0x300,
    OPTION_DEBUG_DIR,
    OPTION_DEBUGINFOD,
};

/* clang-format off */
#define SEARCH_LONG_OPTIONS                                   \
    {"symfs", required_argument, NULL, OPTION_SYMFS},         \
    {"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR}, \
    {"debuginfod", no_argument, NULL, OPTION_DEBUGINFOD}
/* clang-format on */

#define SEARCH_OPTIONS_HELP                                                         \
    "  --symfs DIR           look for binaries under DIR, as if it were the root\n" \
    "  --debug-dir DIR       look for debug files and unstripped copies in DIR\n"   \
    "  --debuginfod          fetch debug files from the servers in DEBUGINFOD_URLS\n"

/* Takes -i or one of the three above. Returns false for any other, or for a value it reported. */
bool inputs_take_option(struct inputs *inputs, int option, const char *value);
struct module_search inputs_search(const struct inputs *inputs);
int inputs_read(const struct inputs *inputs, struct catalog *catalog, struct sink *sink,
                struct error *error);
void inputs_free(struct inputs *inputs);

/* Reports an option's value that is none. */
bool cli_is_directory(const char *option, const char *path);

struct loaded {
    struct catalog *catalog;
    struct profile *profile;
    struct view *view;
};

/* Reads the inputs into one view. It reports a failure itself. Free `loaded` either way. */
bool load_view(const struct inputs *inputs, const struct profile_options *profile_options,
               const struct view_options *view_options, struct loaded *loaded);
void loaded_free(struct loaded *loaded);

/* Warns that the recording has events besides the one shown, if it has. */
void name_other_events(const struct view *view);

/*
 * A result goes to `path`, or to standard output when that is NULL or "-". These report a failure
 * themselves. result_check touches nothing, so it can come before long work.
 */
bool result_check(const char *path, bool is_binary);
FILE *result_open(const char *path);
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
