/* The recordings that a command reads. */
#ifndef PMC_CLI_INPUTS_H
#define PMC_CLI_INPUTS_H

#include "profiler/capture/input.h"
#include "profiler/cli/common/cli.h"
#include "profiler/cli/report/input_files.h"

/* Recordings to read, and where else to look for their binaries. It borrows those names. */
struct inputs {
    struct input_files files;
    VEC(const char *) debug_dirs;
    const char *symfs;
    bool use_debuginfod;
    bool skip_lines;
    const char *label;       /* for messages, where the command loads other inputs apart; or NULL */
    const char *path_advice; /* see struct input_options */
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

#define INPUT_OPTION_HELP                                       \
    "  -i, --input FILE      the recording (" DEFAULT_RECORDING \
    "), a directory of them, or - for\n"                        \
    "                        standard input; may repeat, and operands are more\n"

#define SEARCH_OPTIONS_HELP                                                         \
    "  --symfs DIR           look for binaries under DIR, as if it were the root\n" \
    "  --debug-dir DIR       look for debug files and unstripped copies in DIR\n"   \
    "  --debuginfod          fetch debug files from the servers in DEBUGINFOD_URLS\n"

/* Takes -i or one of the three above. Returns false for any other, or for a value it reported. */
bool inputs_take_option(struct inputs *inputs, int option, const char *value);

/* After the options: takes the operands as further recordings, or else the default one. */
bool inputs_take_operands(struct inputs *inputs, int count, char *const *operands);

struct module_search inputs_search(const struct inputs *inputs);
int inputs_read(const struct inputs *inputs, struct catalog *catalog, struct sink *sink,
                struct error *error);
void inputs_free(struct inputs *inputs);

/* Reports a value that is not a directory. */
bool cli_is_directory(const char *option, const char *path);

#endif
