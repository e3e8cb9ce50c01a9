#include "profiler/output/process_table.h"

#include "internal/clock.h"
#include "profiler/model/text.h"
#include "profiler/output/process_list.h"

static int compare_weights(const void *left, const void *right)
{
    const struct process_row *a = left, *b = right;

    return a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                  : COMPARE(a->info.start, b->info.start);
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
    struct process_list all = {0};

    if ((view->options.by != BY_PROCESS && view->options.within != BY_PROCESS) ||
        !catalog->processes.count || !view->events.count)
        return 0;

    int result = process_list_fill(&all, view, false);
    const struct process_row *list = all.processes.items;
    size_t count = all.processes.count;

    vec_sort(&all.processes, compare_weights);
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
    process_list_free(&all);
    return buffer_finish(&text) | result;
}
