/*
 * Lines come out in byte order straight from a walk of the tree. All of them together can be
 * hundreds of times its size, so they are never held to be sorted.
 */
#include "profiler/output/folded.h"

#include <inttypes.h>

#include "profiler/analysis/full_stacks.h"
#include "profiler/output/output.h"

/*
 * Nodes whose stacks are spelled alike are one. They stand for two things that sort apart: their
 * own line, and the lines of their callees.
 */
struct step {
    const char *name;
    size_t depth;    /* how many callers it has */
    uint32_t node;   /* the first of those alike */
    char ending[44]; /* " WEIGHT", or ";" to go on to the callees */
};

/* A line can be gigabytes long, so only this much of it is held. */
#define MAX_HELD_BYTES (16 << 20)

struct caller {
    const char *name;
    size_t held_size;  /* of `line`, up to and with this caller if it is held */
    size_t held_count; /* of the callers in that much */
};

struct folding {
    const struct call_tree *tree;
    const struct folded_weights *weights;
    struct call_tree spellings; /* only frames: one for all that are spelled alike */
    uint32_t *spelling_of;      /* by frame */
    uint32_t *next_alike;       /* by node: the next one's id plus 1, or 0 */
    VEC(uint32_t) callees;      /* of the step being taken */
    VEC(struct step) steps;     /* the next is last */
    VEC(struct caller) callers; /* of that step, outermost first */
    struct buffer line;         /* the text of the first few */
};

static int spell_frames(struct folding *folding)
{
    struct buffer *name = &folding->line;

    for (size_t id = 0; id < folding->tree->frames.count; id++) {
        buffer_append_text(name, folding->tree->frames.items[id].name);
        for (size_t i = 0; i < name->size; i++)
            if (name->bytes[i] == ';')
                name->bytes[i] = ':';
        folding->spelling_of[id] =
            call_tree_frame(&folding->spellings, &(struct tree_frame){.name = buffer_text(name)});
        name->size = 0;
        if (folding->spelling_of[id] == NO_ID || name->failed)
            return -ENOMEM;
    }
    return 0;
}

static uint32_t spelling_of_node(const struct folding *folding, uint32_t node)
{
    return folding->spelling_of[folding->tree->nodes.items[node].frame];
}

static int compare_spellings(const void *left, const void *right, void *folding)
{
    return COMPARE(spelling_of_node(folding, *(const uint32_t *)left),
                   spelling_of_node(folding, *(const uint32_t *)right));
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

static int push_steps_of(struct folding *folding, const uint32_t *alike, size_t count)
{
    const struct folded_weights *weights = folding->weights;
    struct step step = {folding->spellings.frames.items[spelling_of_node(folding, *alike)].name,
                        folding->callers.count, *alike, ";"};
    bool has_callees = false, has_line = false;
    uint64_t first = 0, second = 0;

    for (size_t i = 0; i < count; i++) {
        if (i)
            folding->next_alike[alike[i - 1]] = alike[i] + 1;
        has_callees |= folding->tree->nodes.items[alike[i]].first_child != NO_ID;
        has_line |= weights->has_line[alike[i]];
        first += weights->first[alike[i]];
        second += weights->second ? weights->second[alike[i]] : 0;
    }
    if (has_callees && vec_push(&folding->steps, step))
        return -ENOMEM;
    if (!has_line)
        return 0;
    snprintf(step.ending, sizeof(step.ending),
             weights->second ? " %" PRIu64 " %" PRIu64 : " %" PRIu64, first, second);
    return vec_push(&folding->steps, step);
}

static int gather_siblings(struct folding *folding, uint32_t node)
{
    for (; node != NO_ID; node = folding->tree->nodes.items[node].next_sibling)
        if (vec_push(&folding->callees, node))
            return -ENOMEM;
    return 0;
}

/* Turns the callees that were gathered into steps. */
static int push_gathered(struct folding *folding)
{
    size_t first_step = folding->steps.count, count = folding->callees.count;
    uint32_t *nodes = folding->callees.items;

    folding->callees.count = 0;
    if (count > 1)
        qsort_r(nodes, count, sizeof(*nodes), compare_spellings, folding);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_spellings(&nodes[first], &nodes[end], folding) == 0)
            end++;
        if (push_steps_of(folding, &nodes[first], end - first))
            return -ENOMEM;
    }
    if (folding->steps.count > first_step)
        qsort(folding->steps.items + first_step, folding->steps.count - first_step,
              sizeof(struct step), compare_steps);
    return 0;
}

static int push_callees(struct folding *folding, uint32_t node)
{
    for (; node != NO_ID; node = folding->next_alike[node] - 1)
        if (gather_siblings(folding, folding->tree->nodes.items[node].first_child))
            return -ENOMEM;
    return push_gathered(folding);
}

static struct caller last_caller(const struct folding *folding)
{
    return folding->callers.count ? folding->callers.items[folding->callers.count - 1]
                                  : (struct caller){0};
}

static int add_caller(struct folding *folding, const char *name)
{
    struct caller caller = last_caller(folding);

    caller.name = name;
    if (caller.held_size < MAX_HELD_BYTES) {
        folding->line.size = caller.held_size;
        buffer_append_text(&folding->line, name);
        buffer_append_text(&folding->line, ";");
        caller.held_size = folding->line.size;
        caller.held_count++;
    }
    return folding->line.failed ? -ENOMEM : vec_push(&folding->callers, caller);
}

static void put_line(FILE *out, const struct folding *folding, const struct step *step)
{
    struct caller last = last_caller(folding);

    if (last.held_size)
        fwrite_unlocked(folding->line.bytes, 1, last.held_size, out);
    for (size_t i = last.held_count; i < folding->callers.count; i++) {
        fputs_unlocked(folding->callers.items[i].name, out);
        putc_unlocked(';', out);
    }
    fputs_unlocked(step->name, out);
    fputs_unlocked(step->ending, out);
    putc_unlocked('\n', out);
}

static int put_lines(FILE *out, struct folding *folding)
{
    int result =
        gather_siblings(folding, folding->tree->first_root) ? -ENOMEM : push_gathered(folding);

    while (!result && folding->steps.count && !ferror(out)) {
        struct step step = folding->steps.items[--folding->steps.count];

        folding->callers.count = step.depth;
        if (step.ending[0] != ';')
            put_line(out, folding, &step);
        else
            result = add_caller(folding, step.name) ? -ENOMEM : push_callees(folding, step.node);
    }
    return result;
}

int put_folded_stacks(FILE *out, const struct call_tree *tree, const struct folded_weights *weights)
{
    struct folding folding = {
        .tree = tree,
        .weights = weights,
        .spelling_of = calloc(tree->frames.count + 1, sizeof(uint32_t)),
        .next_alike = calloc(tree->nodes.count + 1, sizeof(uint32_t)),
    };
    int result = folding.spelling_of && folding.next_alike ? spell_frames(&folding) : -ENOMEM;

    if (!result)
        result = put_lines(out, &folding);
    call_tree_free(&folding.spellings);
    free(folding.spelling_of);
    free(folding.next_alike);
    vec_free(&folding.callees);
    vec_free(&folding.steps);
    vec_free(&folding.callers);
    buffer_free(&folding.line);
    return result;
}

int check_folded(const struct view *view, struct error *error)
{
    struct stack_spelling spelling = {.with_names = true};

    return full_stacks_check_view(view, spelling, "folded", error);
}

int write_folded(FILE *out, const struct view *view, const struct output_options *options)
{
    bool *has_line = calloc(view->tree.nodes.count + 1, sizeof(*has_line));
    uint64_t *weights = calloc(view->tree.nodes.count + 1, sizeof(*weights));
    int result = -ENOMEM;

    (void)options;
    if (has_line && weights) {
        vec_for_each(row, &view->events.items[0].rows) {
            struct cost cost = view_row_cost(view, row);

            has_line[row->node] |= cost.samples > 0;
            weights[row->node] += cost.weight;
        }
        result =
            put_folded_stacks(out, &view->tree, &(struct folded_weights){has_line, weights, NULL});
    }
    free(has_line);
    free(weights);
    return result;
}
