#include "profiler/cli/record/single_file.h"

#include <unistd.h>

#include "profiler/format/output_file.h"

struct single_file {
    struct destination base;
    struct output_file file;
    bool is_stream; /* a pipe or device: it cannot be read back */
};

static int begin(struct destination *self, struct error *error)
{
    const struct target_spec *spec = &self->options->target;
    const char *path = self->options->output;
    uint64_t deadline = spec->duration ? monotonic_ns() + spec->delay + spec->duration : UINT64_MAX;

    return draft_write_to(self->draft, ((struct single_file *)self)->file.fd,
                          strcmp(path, "-") == 0 ? "standard output" : path, cli_patience(deadline),
                          error);
}

static int confirm(struct destination *self, struct error *error)
{
    return output_file_publish(&((struct single_file *)self)->file, error);
}

static int end(struct destination *self, struct error *error)
{
    struct single_file *single = (struct single_file *)self;
    int result = recording_writer_finish(self->draft->writer, error);

    if (result == 0)
        result = output_file_close(&single->file, error);
    return result ? result
                  : destination_present(self, self->draft,
                                        single->is_stream ? NULL : self->draft->name, error);
}

static void free_single_file(struct destination *self)
{
    struct error ignored;

    output_file_close(&((struct single_file *)self)->file, &ignored);
    free(self);
}

int single_file_open(const struct record_options *options, struct destination **destination,
                     struct error *error)
{
    static const struct destination_ops ops = {
        .begin = begin, .confirm = confirm, .end = end, .free = free_single_file};
    struct single_file *single = malloc(sizeof(*single));
    const char *path = options->output;

    if (!single)
        return error_no_memory(error);
    *single = (struct single_file){.base = {.ops = &ops, .options = options}};

    int result = output_file_create(path, &single->file, error);
    single->is_stream = !single->file.temporary_path;
    if (result == 0 && options->report && (single->is_stream || strcmp(options->report, path) == 0))
        result = error_set(error, EINVAL,
                           "--report reads the recording back, so -o must name a file of its own");
    if (result < 0) {
        free_single_file(&single->base);
        return result;
    }
    /* The command's output must not run into the recording. */
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    *destination = &single->base;
    return 0;
}
