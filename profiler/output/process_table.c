#include "profiler/output/process_table.h"

#include "internal/clock.h"
#include "profiler/model/text.h"

struct process_row {
    struct process_info info;
    uint64_t weight;
};

static int compare_weights(const void *left, const void *right)
{
    const struct process_row *a = left, *b = right;

    return a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                  : COMPARE(a->info.start, b->info.start);
}

static uint64_t key_of(int32_t pid, string_id name)
{
    return (uint64_t)(uint32_t)pid << 32 | name;
}

/* Rotated files each have an entry for one long process. Returns 0 or -ENOMEM. */
static int list_processes(const struct view *view, struct process_row *list, size_t *count)
{
    const struct catalog *catalog = view->catalog;
    struct id_map positions = {0};
    int result = 0;

    vec_for_each(process, &catalog->processes) {
        uint32_t known = id_map_get(&positions, key_of(process->pid, process->name));

        if (known != NO_ID) {
            list[known].info.end = process->end;
            continue;
        }
        result |= id_map_put(&positions, key_of(process->pid, process->name), (uint32_t)*count);
        list[(*count)++].info = *process;
    }
    vec_for_each(row, &view->events.items[0].rows) {
        const struct thread_info *thread =
            &catalog->threads.items[view->profile->tallies.items[row->tally].key.thread];
        uint32_t position = id_map_get(&positions, key_of(thread->pid, thread->process_name));

        if (position != NO_ID)
            list[position].weight += view_row_cost(view, row).weight;
    }
    id_map_free(&positions);
    qsort(list, *count, sizeof(*list), compare_weights);
    return result;
}

static void put_moment(FILE *out, uint64_t time, bool is_known, const char *otherwise)
{
    if (is_known)
        fprintf(out, "%8.3f s ", (double)time / (double)NS_PER_SECOND);
    else
        fprintf(out, "%10s ", otherwise);
}

int put_process_table(FILE *out, const struct view *view, const struct output_options *options)
{
    const struct catalog *catalog = view->catalog;
    struct buffer text = {0};
    size_t count = 0;

    if ((view->options.by != BY_PROCESS && view->options.within != BY_PROCESS) ||
        !catalog->processes.count || !view->events.count)
        return 0;

    struct process_row *list = calloc(catalog->processes.count, sizeof(*list));
    int result = list ? list_processes(view, list, &count) : -ENOMEM;
    for (size_t i = 0;
         result == 0 && i < count && list[i].weight && (!options->limit || i < options->limit);
         i++) {
        const struct process_info *process = &list[i].info;

        if (i == 0)
            fprintf(out, "\n%10s %10s %7s  %s\n", "started", "ended", "pid", "command");
        put_moment(out, process->start, process->start, "earlier");
        put_moment(out, process->end, process->end, "later");
        text.size = 0;
        text_append_plain(
            &text, catalog_text(catalog, process->arguments ? process->arguments : process->name));
        fprintf(out, "%7d  %s\n", process->pid, buffer_text(&text));
    }
    free(list);
    return buffer_finish(&text) | result;
}
