#include "profiler/resolve/process_lives.h"

#include "internal/shell.h"
#include "os/procfs.h"

#define ARGUMENTS_MAX_BYTES 4096

void process_read_arguments(struct process *process)
{
    char bytes[ARGUMENTS_MAX_BYTES + 1], name[THREAD_NAME_SIZE];
    FILE *file = procfs_open("/proc/%d/cmdline", process->pid);
    size_t size = file ? fread(bytes, 1, ARGUMENTS_MAX_BYTES, file) : 0;
    struct buffer words = {0};

    if (file)
        fclose(file);
    bytes[size] = 0;
    /* The records run behind the process, which may have gone on to another program. */
    if (!size || procfs_text(name, sizeof(name), "/proc/%d/comm", process->pid) ||
        strcmp(name, process->name) != 0)
        return;
    for (const char *word = bytes; word < bytes + size; word += strlen(word) + 1)
        if (*word)
            shell_append_word(&words, word);
    if (size == ARGUMENTS_MAX_BYTES)
        buffer_append_text(&words, " ...");
    free(process->arguments);
    process->arguments = words.failed ? NULL : strdup(buffer_text(&words));
    buffer_free(&words);
}

int process_enter_life(struct process *process, struct catalog *catalog, uint64_t start,
                       uint64_t end)
{
    if (!process->is_sampled)
        return 0;
    process->is_sampled = false;
    return catalog_add_process(
        catalog,
        &(struct process_info){
            .pid = process->pid,
            .name = catalog_string(catalog, process->name),
            .arguments = catalog_string(catalog, process->arguments ? process->arguments : ""),
            .start = start,
            .end = end,
        });
}
