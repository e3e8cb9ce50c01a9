/*
 * Lines come out in byte order straight from a walk of the tree. All of them together can be
 * hundreds of times its size, so they are never held to be sorted.
 */
#include "profiler/output/folded.h"

#include <inttypes.h>

#include "profiler/output/output.h"

struct line_weights {
    struct cost columns[2];
};

/* A node stands for two things that sort apart: its own line, and the lines of its callees. */
struct step {
    const char *name;
    size_t prefix_size; /* of the callers' text */
    uint32_t node;
    char ending[44]; /* " WEIGHT", or ";" to go on to the callees */
};

struct folding {
    struct call_tree tree; /* in which frames that are spelled alike are one */
    struct line_weights *weights;
    bool has_two_columns;
    VEC(struct step) steps; /* the next is last */
    struct buffer line;
};

static void spell_folded(struct tree_frame *frame, void *context)
{
    struct buffer *spare = context;

    spare->size = 0;
    buffer_append_text(spare, frame->name);
    for (size_t i = 0; i < spare->size; i++)
        if (spare->bytes[i] == ';')
            spare->bytes[i] = ':';
    *frame = (struct tree_frame){.name = buffer_text(spare)};
}

static int merge_alike(struct folding *folding, const struct call_tree *tree,
                       const struct tree_cost *first, const struct tree_cost *second)
{
    uint32_t *merged = call_tree_merge(&folding->tree, tree, spell_folded, &folding->line);

    folding->line.size = 0;
    if (!merged)
        return -ENOMEM;
    folding->weights = calloc(folding->tree.nodes.count + 1, sizeof(*folding->weights));
    for (size_t node = 0; folding->weights && node < tree->nodes.count; node++) {
        cost_add(&folding->weights[merged[node]].columns[0], &first[node].self);
        if (second)
            cost_add(&folding->weights[merged[node]].columns[1], &second[node].self);
    }
    free(merged);
    return folding->weights ? call_tree_link(&folding->tree) : -ENOMEM;
}

/* Compares name and ending as one string, the last in byte order first. */
static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    const char *a_at = a->name, *b_at = b->name;
    bool a_in_name = true, b_in_name = true;

    for (;; a_at++, b_at++) {
        if (!*a_at && a_in_name) {
            a_at = a->ending;
            a_in_name = false;
        }
        if (!*b_at && b_in_name) {
            b_at = b->ending;
            b_in_name = false;
        }
        if (*a_at != *b_at || !*a_at)
            return COMPARE((unsigned char)*b_at, (unsigned char)*a_at);
    }
}

static int push_steps_of(struct folding *folding, uint32_t node)
{
    const struct cost *columns = folding->weights[node].columns;
    struct step step = {call_tree_frame_of(&folding->tree, node)->name, folding->line.size, node,
                        ";"};

    if (folding->tree.nodes.items[node].first_child != NO_ID && vec_push(&folding->steps, step))
        return -ENOMEM;
    if (!columns[0].samples && !columns[1].samples)
        return 0;
    snprintf(step.ending, sizeof(step.ending),
             folding->has_two_columns ? " %" PRIu64 " %" PRIu64 : " %" PRIu64, columns[0].weight,
             columns[1].weight);
    return vec_push(&folding->steps, step);
}

static int push_siblings(struct folding *folding, uint32_t node)
{
    size_t first = folding->steps.count;

    for (; node != NO_ID; node = folding->tree.nodes.items[node].next_sibling)
        if (push_steps_of(folding, node))
            return -ENOMEM;
    if (folding->steps.count > first)
        qsort(folding->steps.items + first, folding->steps.count - first, sizeof(struct step),
              compare_steps);
    return 0;
}

static int put_lines(FILE *out, struct folding *folding)
{
    int result = push_siblings(folding, folding->tree.first_root);

    while (!result && folding->steps.count) {
        struct step step = folding->steps.items[--folding->steps.count];

        folding->line.size = step.prefix_size;
        buffer_append_text(&folding->line, step.name);
        buffer_append_text(&folding->line, step.ending);
        if (folding->line.failed)
            return -ENOMEM;
        if (step.ending[0] == ';') {
            result = push_siblings(folding, folding->tree.nodes.items[step.node].first_child);
        } else {
            fwrite(folding->line.bytes, 1, folding->line.size, out);
            putc('\n', out);
        }
    }
    return result;
}

int put_folded_stacks(FILE *out, const struct call_tree *tree, const struct tree_cost *first,
                      const struct tree_cost *second)
{
    struct folding folding = {.has_two_columns = second != NULL};
    int result = merge_alike(&folding, tree, first, second);

    if (!result)
        result = put_lines(out, &folding);
    call_tree_free(&folding.tree);
    free(folding.weights);
    vec_free(&folding.steps);
    buffer_free(&folding.line);
    return result;
}

int write_folded(FILE *out, const struct view *view, const struct output_options *options)
{
    struct tree_cost *costs = view_node_costs(view, &view->events.items[0]);
    int result = costs ? put_folded_stacks(out, &view->tree, costs, NULL) : -ENOMEM;

    (void)options;
    free(costs);
    return result;
}
