#include "profiler/target/target_text.h"

#include <inttypes.h>

#include "internal/shell.h"

static void append_ids(struct buffer *line, const char *option, const int32_t *ids, size_t count)
{
    if (count)
        shell_append_word(line, option);
    for (size_t i = 0; i < count; i++)
        buffer_printf(line, "%c%" PRId32, i ? ',' : ' ', ids[i]);
}

static void append_option(struct buffer *line, const char *option, const char *value)
{
    if (!value)
        return;
    shell_append_word(line, option);
    shell_append_word(line, value);
}

void target_spec_describe_processes(const struct target_spec *spec, struct buffer *line)
{
    append_ids(line, "-p", spec->pids.items, spec->pids.count);
    vec_for_each(name, &spec->names)
        append_option(line, "--name", *name);
    append_option(line, "-u", spec->user);
    append_option(line, "-G", spec->cgroup);
    if (spec->with_subprocesses && line->size)
        shell_append_word(line, "--subprocesses");
}

void target_spec_describe(const struct target_spec *spec, struct buffer *line)
{
    target_spec_describe_processes(spec, line);
    append_ids(line, "-t", spec->tids.items, spec->tids.count);
    if (spec->system_wide)
        shell_append_word(line, "-a");
    if (spec->cpu_list)
        buffer_printf(line, " -C %s", spec->cpu_list);
    for (char *const *word = spec->command; word && *word; word++)
        shell_append_word(line, *word);
}
