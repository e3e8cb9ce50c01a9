/* The call tree from the top, then each hot function between its callers and its callees. */
#include "profiler/model/text.h"
#include "profiler/output/escape.h"
#include "profiler/output/summary.h"
#include "profiler/output/terminal.h"

#define SMALLEST_SHARE 0.005
#define MAX_NEIGHBOURS 6
#define SHARE_COLUMNS 6
#define FIGURE_COLUMNS (2 * (SHARE_COLUMNS + 2))
#define GUIDE_COLUMNS 3

/* An only callee stands straight below its caller, so that only forks cost width. */
enum branch {
    BRANCH_NONE,
    BRANCH_MIDDLE,
    BRANCH_LAST,
};

struct visit {
    uint32_t node;
    uint32_t forks; /* above it, its own included */
    enum branch branch;
    uint64_t weight;
};

struct neighbour {
    uint32_t frame;
    uint64_t weight;
};

struct tree_printer {
    FILE *out;
    const struct output_options *options;
    const struct view *view;
    const struct view_event *event;
    const struct tree_node *nodes;
    uint64_t *weights;        /* by node, with callees */
    VEC(struct visit) visits; /* the next is last */
    VEC(bool) fork_continues;
    struct id_map fitted; /* (frame, columns) to where that name is in `fitted_names` */
    struct buffer room, fitted_names;
};

static double share_of(const struct tree_printer *printer, uint64_t weight)
{
    return cost_share(&(struct cost){.weight = weight}, &printer->event->total);
}

static bool is_notable(const struct tree_printer *printer, uint64_t weight)
{
    return share_of(printer, weight) >= SMALLEST_SHARE;
}

static uint64_t own_weight(const struct tree_printer *printer, uint32_t node)
{
    uint64_t weight = printer->weights[node];

    for (uint32_t child = printer->nodes[node].first_child; child != NO_ID;
         child = printer->nodes[child].next_sibling)
        weight -= printer->weights[child];
    return weight;
}

static void put_share(const struct tree_printer *printer, const char *style, uint64_t weight)
{
    struct figure share = text_percent((double)weight, (double)printer->event->total.weight);

    put_padded(printer->out, styled(printer->options, style), weight ? share.text : "-",
               SHARE_COLUMNS);
    fputs("  ", printer->out);
}

/* Under recursion one name fills thousands of lines, and a long one is slow to shorten. */
static const char *fit_once(struct tree_printer *printer, uint32_t frame, size_t columns)
{
    const char *name = printer->view->tree.frames.items[frame].name;
    uint64_t key = (uint64_t)frame << 32 | columns;
    uint32_t known = id_map_get(&printer->fitted, key);
    size_t position = printer->fitted_names.size;

    if (known != NO_ID)
        return buffer_text(&printer->fitted_names) + known;
    name = fit_name(&printer->room, name, columns);
    buffer_append(&printer->fitted_names, name, strlen(name) + 1);
    if (!printer->fitted_names.failed && position < NO_ID &&
        id_map_put(&printer->fitted, key, (uint32_t)position))
        printer->fitted_names.failed = true;
    return name;
}

static void put_name(struct tree_printer *printer, const char *style, uint32_t frame,
                     const char *note, size_t used)
{
    size_t columns = printer->options->columns - used;

    if (display_width(note) > columns / 2)
        note = "";
    put_styled(printer->out, styled(printer->options, style),
               fit_once(printer, frame, columns - display_width(note)));
    if (*note)
        put_styled(printer->out, styled(printer->options, STYLE_FAINT), note);
    putc('\n', printer->out);
}

static int compare_visits(const void *left, const void *right)
{
    const struct visit *a = left, *b = right;

    return a->weight != b->weight ? COMPARE(a->weight, b->weight) : COMPARE(b->node, a->node);
}

static int push_siblings(struct tree_printer *printer, uint32_t node, uint32_t forks)
{
    size_t first = printer->visits.count;

    for (; node != NO_ID; node = printer->nodes[node].next_sibling) {
        struct visit visit = {node, forks, BRANCH_NONE, printer->weights[node]};

        if (is_notable(printer, visit.weight) && vec_push(&printer->visits, visit))
            return -ENOMEM;
    }

    size_t count = printer->visits.count - first;
    if (count < 2)
        return 0;
    qsort(printer->visits.items + first, count, sizeof(struct visit), compare_visits);
    for (size_t i = 0; i < count; i++) {
        printer->visits.items[first + i].forks++;
        printer->visits.items[first + i].branch = i ? BRANCH_MIDDLE : BRANCH_LAST;
    }
    return 0;
}

/* The node's only notable callee if that is its own function again; else NO_ID. */
static uint32_t repetition_of(const struct tree_printer *printer, uint32_t node)
{
    const struct tree_node *nodes = printer->nodes;
    uint32_t found = NO_ID;

    for (uint32_t child = nodes[node].first_child; child != NO_ID;
         child = nodes[child].next_sibling) {
        if (!is_notable(printer, printer->weights[child]))
            continue;
        if (nodes[child].frame != nodes[node].frame)
            return NO_ID;
        found = child;
    }
    return found;
}

/* Returns the columns used. Where the forks would crowd the name out, the oldest give way. */
static size_t put_guides(const struct tree_printer *printer, const struct visit *visit)
{
    size_t most = (printer->options->columns - FIGURE_COLUMNS) / 2 / GUIDE_COLUMNS;
    size_t first = visit->forks > most ? visit->forks - most : 0;

    for (size_t fork = first; fork < visit->forks; fork++) {
        const char *guide = printer->fork_continues.items[fork] ? "│  " : "   ";

        if (fork + 1 == visit->forks && visit->branch != BRANCH_NONE)
            guide = visit->branch == BRANCH_LAST ? "└─ " : "├─ ";
        else if (fork == first && first)
            guide = "…  ";
        put_styled(printer->out, styled(printer->options, STYLE_FAINT), guide);
    }
    return (visit->forks - first) * GUIDE_COLUMNS;
}

static int put_visit(struct tree_printer *printer, const struct visit *visit)
{
    uint32_t node = visit->node;
    uint64_t self = own_weight(printer, node);
    unsigned levels = 1;
    char note[48] = "";

    for (uint32_t next; (next = repetition_of(printer, node)) != NO_ID; node = next, levels++)
        self += own_weight(printer, next);
    if (levels > 1)
        snprintf(note, sizeof(note), " (%u levels)", levels);
    if (visit->branch != BRANCH_NONE) {
        printer->fork_continues.count = visit->forks - 1;
        if (vec_push(&printer->fork_continues, visit->branch == BRANCH_MIDDLE))
            return -ENOMEM;
    }
    put_share(printer, NULL, visit->weight);
    put_share(printer, style_of_share(share_of(printer, self)), self);

    size_t used = FIGURE_COLUMNS + put_guides(printer, visit);
    put_name(printer, printer->nodes[node].parent == NO_ID ? STYLE_BOLD : NULL,
             printer->nodes[node].frame, note, used);
    return push_siblings(printer, printer->nodes[node].first_child, visit->forks);
}

static void put_heading(const struct tree_printer *printer, const char *title)
{
    putc('\n', printer->out);
    put_wrapped(printer->out, NULL, "", title, printer->options->columns);
    put_styled(printer->out, styled(printer->options, STYLE_BOLD), " total    self");
    putc('\n', printer->out);
}

static int put_call_tree(struct tree_printer *printer)
{
    int result = push_siblings(printer, printer->view->tree.first_root, 0);

    put_heading(printer,
                "Call tree, down to 0.5%; a line without a fork is called by the one above");
    while (!result && printer->visits.count) {
        struct visit visit = printer->visits.items[--printer->visits.count];

        result = put_visit(printer, &visit);
    }
    return result;
}

/*
 * Under recursion a sample counts for the outermost call's caller and the innermost call's callee.
 * So the callers add up to the function's total, and the callees to its total less its own.
 * `again` is room for the weight of each node that passes through the function further in.
 */
static void weigh_neighbours(const struct tree_printer *printer, uint32_t frame, uint64_t *again,
                             struct neighbour *callers, struct neighbour *callees)
{
    const struct call_tree *tree = &printer->view->tree;

    for (uint32_t i = 0; i < tree->frames.count; i++)
        callers[i] = callees[i] = (struct neighbour){.frame = i};
    memset(again, 0, tree->nodes.count * sizeof(*again));
    for (size_t id = tree->nodes.count; id-- > 0;) {
        const struct tree_node *node = &printer->nodes[id];

        if (node->parent == NO_ID)
            continue;

        uint32_t caller = printer->nodes[node->parent].frame;
        if (node->frame == frame && !node->is_recursive)
            callers[caller].weight += printer->weights[id];
        else if (node->frame != frame && caller == frame)
            callees[node->frame].weight += printer->weights[id] - again[id];
        if (node->frame == frame || again[id])
            again[node->parent] += node->frame == frame ? printer->weights[id] : again[id];
    }
}

static int compare_neighbours(const void *left, const void *right)
{
    const struct neighbour *a = left, *b = right;

    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->frame, b->frame);
}

static void put_neighbour(struct tree_printer *printer, const char *relation, uint64_t weight,
                          const char *name)
{
    put_share(printer, NULL, weight);
    fprintf(printer->out, "%*s", SHARE_COLUMNS + 2, "");
    put_styled(printer->out, styled(printer->options, STYLE_FAINT), relation);
    put_plain(printer->out,
              fit_name(&printer->room, name,
                       printer->options->columns - FIGURE_COLUMNS - strlen(relation)));
    putc('\n', printer->out);
}

static void put_neighbours(struct tree_printer *printer, const char *relation,
                           struct neighbour *neighbours)
{
    const struct call_tree *tree = &printer->view->tree;
    uint64_t rest = 0;
    size_t count = 0;
    char others[48];

    for (size_t i = 0; i < tree->frames.count; i++)
        if (neighbours[i].weight)
            neighbours[count++] = neighbours[i];
    qsort(neighbours, count, sizeof(*neighbours), compare_neighbours);

    size_t named = count > MAX_NEIGHBOURS ? MAX_NEIGHBOURS - 1 : count;
    for (size_t i = 0; i < named; i++)
        put_neighbour(printer, relation, neighbours[i].weight,
                      tree->frames.items[neighbours[i].frame].name);
    for (size_t i = named; i < count; i++)
        rest += neighbours[i].weight;
    snprintf(others, sizeof(others), "%zu other%s", count - named, count - named == 1 ? "" : "s");
    if (rest)
        put_neighbour(printer, relation, rest, others);
}

static int put_hot_functions(struct tree_printer *printer)
{
    const struct call_tree *tree = &printer->view->tree;
    struct neighbour *callers = calloc(tree->frames.count, sizeof(*callers));
    struct neighbour *callees = calloc(tree->frames.count, sizeof(*callees));
    hot_table table = {0};
    uint64_t *again = view_hot_table(printer->view, printer->event, &table)
                          ? NULL
                          : calloc(tree->nodes.count, sizeof(*again));
    size_t shown = 0;
    bool failed = !callers || !callees || !again;

    put_heading(printer, "Callers and callees");
    for (size_t i = 0; !failed && i < table.count; i++) {
        const struct hot_entry *entry = &table.items[i];

        if (!is_notable(printer, entry->cost.total.weight))
            continue;
        fputs(shown++ ? "\n" : "", printer->out);
        put_share(printer, STYLE_BOLD, entry->cost.total.weight);
        put_share(printer, STYLE_BOLD, entry->cost.self.weight);
        put_name(printer, STYLE_BOLD, entry->frame, "", FIGURE_COLUMNS);
        weigh_neighbours(printer, entry->frame, again, callers, callees);
        put_neighbours(printer, "  from  ", callers);
        put_neighbours(printer, "  calls ", callees);
        if (shown == printer->options->limit)
            break;
    }
    vec_free(&table);
    free(callers);
    free(callees);
    free(again);
    return failed ? -ENOMEM : 0;
}

int write_tree(FILE *out, const struct view *view, const struct output_options *options)
{
    struct node_costs costs = view_node_costs(view, &view->events.items[0]);
    struct tree_printer printer = {
        .out = out,
        .options = options,
        .view = view,
        .event = &view->events.items[0],
        .nodes = view->tree.nodes.items,
        .weights = node_costs_total_weights(&costs),
    };
    int result = printer.weights ? put_summary(out, view, options) : -ENOMEM;
    bool has_weight = printer.event->total.weight > 0;

    if (!result && has_weight)
        result = put_call_tree(&printer);
    if (!result && has_weight && view_listed_role(view) == ROLE_CODE)
        result = put_hot_functions(&printer);
    put_warnings(out, &view->notices, options);
    free(printer.weights);
    id_map_free(&printer.fitted);
    vec_free(&printer.visits);
    vec_free(&printer.fork_continues);
    return result | buffer_finish(&printer.room) | buffer_finish(&printer.fitted_names);
}
