#include "profiler/cli/report/inputs.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profiler/cli/report/merging.h"

bool cli_is_directory(const char *option, const char *path)
{
    struct stat status;
    int cause = stat(path, &status) ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;

    if (cause)
        cli_error("%s takes a directory, but %s: %s", option, path, strerror(cause));
    return !cause;
}

bool inputs_take_option(struct inputs *inputs, int option, const char *value)
{
    switch (option) {
    case 'i':
        return input_files_add(&inputs->files, value, false);
    case OPTION_SYMFS:
        inputs->symfs = value;
        return cli_is_directory("--symfs", value);
    case OPTION_DEBUG_DIR:
        return cli_is_directory("--debug-dir", value) &&
               cli_have_memory(vec_push(&inputs->debug_dirs, value));
    case OPTION_DEBUGINFOD:
        inputs->use_debuginfod = true;
        return true;
    default:
        return false;
    }
}

bool inputs_take_operands(struct inputs *inputs, int count, char *const *operands)
{
    for (int i = 0; i < count; i++)
        if (!input_files_add(&inputs->files, operands[i], true))
            return false;
    return inputs->files.list.count || input_files_add(&inputs->files, DEFAULT_RECORDING, false);
}

struct module_search inputs_search(const struct inputs *inputs)
{
    return (struct module_search){
        .symfs = inputs->symfs,
        .debug_dirs = inputs->debug_dirs.items,
        .debug_dir_count = inputs->debug_dirs.count,
        .use_debuginfod = inputs->use_debuginfod,
    };
}

static void await_the_writer(int number)
{
    (void)number;
}

/*
 * Ctrl-C is how a recorder at the other end of a pipe is stopped, so the first is left to it, and
 * we read to the end. A second ends us.
 */
static int read_one(const char *path, const struct input_options *options, struct catalog *catalog,
                    struct sink *sink, struct error *error)
{
    struct sigaction once = {.sa_handler = await_the_writer, .sa_flags = SA_RESETHAND | SA_RESTART};
    struct sigaction before;
    struct stat status;
    bool is_piped = strcmp(path, "-") == 0 && fstat(STDIN_FILENO, &status) == 0 &&
                    S_ISFIFO(status.st_mode) && sigaction(SIGINT, NULL, &before) == 0 &&
                    before.sa_handler != SIG_IGN;

    if (is_piped)
        sigaction(SIGINT, &once, NULL);

    int result = input_read(path, options, catalog, sink, error);
    if (is_piped)
        sigaction(SIGINT, &before, NULL);
    return result;
}

int inputs_read(const struct inputs *inputs, struct catalog *catalog, struct sink *sink,
                struct error *error)
{
    struct input_options options = {
        .search = inputs_search(inputs),
        .skip_lines = inputs->skip_lines,
        .progress = cli_progress_begin(),
        .path_advice = inputs->path_advice,
    };
    int result = inputs->files.list.count == 1
                     ? read_one(inputs->files.list.items[0].path, &options, catalog, sink, error)
                     : read_merged(&inputs->files, read_one, &options, catalog, sink, error);

    cli_progress_end();
    return result;
}

void inputs_free(struct inputs *inputs)
{
    input_files_free(&inputs->files);
    vec_free(&inputs->debug_dirs);
}
