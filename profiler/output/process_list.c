#include "profiler/output/process_list.h"

#include "internal/clock.h"
#include "internal/cursor.h"
#include "profiler/output/escape.h"

/* Quotes part words too, so that `sh -c 'cc a.c'` has the word a.c. */
#define BETWEEN_WORDS " '\""
/* The recorder keeps no more of a command line, but a crafted file may. */
#define MAX_SEARCHED_BYTES 4096

static uint64_t key_of(int32_t pid, string_id name)
{
    return (uint64_t)(uint32_t)pid << 32 | name;
}

static struct process_row *find(const struct process_list *list, int32_t pid, string_id name)
{
    uint32_t position = id_map_get(&list->positions, key_of(pid, name));

    return position == NO_ID ? NULL : &list->processes.items[position];
}

const struct process_row *process_list_find(const struct process_list *list,
                                            const struct thread_info *thread)
{
    return find(list, thread->pid, thread->process_name);
}

/* Rotated files each have an entry for one long process. */
static int add_processes(struct process_list *list, const struct catalog *catalog)
{
    vec_for_each(process, &catalog->processes) {
        uint64_t key = key_of(process->pid, process->name);
        uint32_t known = id_map_get(&list->positions, key);

        if (known < list->processes.count) {
            struct process_info *first = &list->processes.items[known].info;

            first->end = process->end;
            first->arguments = first->arguments ? first->arguments : process->arguments;
        } else if (vec_push(&list->processes, (struct process_row){.info = *process}) ||
                   id_map_put(&list->positions, key, (uint32_t)list->processes.count - 1)) {
            return -ENOMEM;
        }
    }
    return 0;
}

static void mark_by_rows(struct process_list *list, const struct view *view)
{
    vec_for_each(event, &view->events) {
        vec_for_each(row, &event->rows) {
            const struct thread_info *thread =
                &view->catalog->threads.items[view->profile->tallies.items[row->tally].key.thread];
            struct process_row *process = find(list, thread->pid, thread->process_name);

            if (process)
                process->is_kept = true;
            if (process && event == view->events.items)
                process->weight += view_row_cost(view, row).weight;
        }
    }
}

static void mark_by_threads(struct process_list *list, const struct profile *profile)
{
    for (size_t id = 0; id < profile->catalog->threads.count; id++) {
        const struct thread_info *thread = &profile->catalog->threads.items[id];
        struct process_row *process = find(list, thread->pid, thread->process_name);

        if (process && (!profile->options.filter ||
                        (id < profile->thread_passes.count && profile->thread_passes.items[id])))
            process->is_kept = true;
    }
}

/* Steps through a command line's words after the program, each without its directory. */
static bool next_word(const char *line, struct cursor *word)
{
    const char *start = word->at ? (const char *)word->at + word->left : line + strcspn(line, " ");

    start += strspn(start, BETWEEN_WORDS);
    if (!*start || start - line > MAX_SEARCHED_BYTES)
        return false;

    size_t length = strcspn(start, BETWEEN_WORDS);
    const char *slash = memrchr(start, '/', length - 1);
    *word = slash ? cursor_over(slash + 1, length - (size_t)(slash + 1 - start))
                  : cursor_over(start, length);
    return true;
}

/* How many processes of one name have a word. The empty word counts all that have arguments. */
struct word_counts {
    struct id_map counts, last_counted;
};

static uint64_t word_key(const struct process_info *process, struct cursor word)
{
    return hash_mix(word.left ? hash_bytes(word.at, word.left) : 0, process->name);
}

static int count_word(struct word_counts *words, uint64_t key, uint32_t position)
{
    uint32_t count = id_map_get(&words->counts, key);

    if (id_map_get(&words->last_counted, key) == position)
        return 0;
    return id_map_put(&words->last_counted, key, position) |
           id_map_put(&words->counts, key, count == NO_ID ? 1 : count + 1);
}

/* The first of its rarest words. */
static void choose_hint(struct process_row *process, const char *line, const struct id_map *counts)
{
    struct cursor word = {0};
    uint32_t fewest = id_map_get(counts, word_key(&process->info, word));

    while (next_word(line, &word)) {
        uint32_t count = id_map_get(counts, word_key(&process->info, word));

        if (count < fewest) {
            fewest = count;
            snprintf(process->hint, sizeof(process->hint), "%.*s", (int)word.left, word.at);
        }
    }
}

static int add_hints(struct process_list *list, const struct catalog *catalog)
{
    struct word_counts words = {0};
    int result = 0;

    for (uint32_t i = 0; !result && i < list->processes.count; i++) {
        const struct process_info *process = &list->processes.items[i].info;
        struct cursor word = {0};

        if (process->arguments)
            result = count_word(&words, word_key(process, word), i);
        while (!result && next_word(catalog_text(catalog, process->arguments), &word))
            result = count_word(&words, word_key(process, word), i);
    }
    vec_for_each(process, &list->processes)
        choose_hint(process, catalog_text(catalog, process->info.arguments), &words.counts);
    id_map_free(&words.counts);
    id_map_free(&words.last_counted);
    return result;
}

int process_list_fill(struct process_list *list, const struct view *view, bool with_hints)
{
    if (add_processes(list, view->catalog))
        return -ENOMEM;
    if (view->profile->options.keep_threads)
        mark_by_rows(list, view);
    else
        mark_by_threads(list, view->profile);
    return with_hints ? add_hints(list, view->catalog) : 0;
}

void process_list_free(struct process_list *list)
{
    vec_free(&list->processes);
    id_map_free(&list->positions);
}

void process_append_hint(struct buffer *text, const struct process_row *process)
{
    if (process && process->hint[0])
        buffer_printf(text, " %s", process->hint);
}

static void put_moment(FILE *out, const char *key, uint64_t time)
{
    if (time)
        fprintf(out, ", \"%s\": %.9f", key, (double)time / (double)NS_PER_SECOND);
    else
        fprintf(out, ", \"%s\": null", key);
}

void put_json_process(FILE *out, const struct catalog *catalog, const struct process_info *process)
{
    fprintf(out, "\"pid\": %d", process->pid);
    put_json_after(out, ", \"name\": ", catalog_text(catalog, process->name));
    put_json_after(out, ", \"arguments\": ", catalog_text(catalog, process->arguments));
    put_moment(out, "start", process->start);
    put_moment(out, "end", process->end);
}

int put_json_processes(FILE *out, const struct view *view, bool with_hints)
{
    struct process_list list = {0};
    int result = process_list_fill(&list, view, with_hints);
    const char *lead = "\n  {";

    fputs(",\n \"processes\": [", out);
    vec_for_each(process, &list.processes) {
        if (!process->is_kept)
            continue;
        fputs(lead, out);
        put_json_process(out, view->catalog, &process->info);
        if (with_hints)
            put_json_after(out, ", \"hint\": ", process->hint);
        putc('}', out);
        lead = ",\n  {";
    }
    putc(']', out);
    process_list_free(&list);
    return result;
}
