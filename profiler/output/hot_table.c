/* The hot-function table, with the events side by side. */
#include "profiler/analysis/python_costs.h"
#include "profiler/analysis/ratio.h"
#include "profiler/model/text.h"
#include "profiler/output/process_table.h"
#include "profiler/output/summary.h"
#include "profiler/output/terminal.h"
#include "profiler/output/wait_table.h"

#define GAP 2
#define MIN_NAME_COLUMNS 20
#define MAX_MODULE_COLUMNS 22
#define MAX_GROUP_COLUMNS 30

enum measure {
    SELF_SHARE,
    TOTAL_SHARE,
    SELF_AMOUNT,
    SELF_SAMPLES,
    BLOCKED,
    PREEMPTED,
    RATIO,
};

struct column {
    enum measure measure;
    size_t source; /* the position of its event, or of its ratio */
    const char *heading;
    int width;
};

/* One event's costs, by frame. Both are NULL for an event without samples. */
struct event_costs {
    struct tree_cost *frames;
    struct wait_cost *waits;
};

struct row {
    uint32_t frame;
    double rank; /* the largest own or total share that any event gives it */
};

struct hot_table {
    FILE *out;
    const struct view *view;
    const struct output_options *options;
    bool is_python; /* it lists Python frames alone, with their native callees charged to them */
    VEC(struct event_costs) costs; /* in the order of the view's events */
    VEC(size_t) sampled;           /* the positions of those with samples */
    ratio_list ratios;
    VEC(struct row) rows;
    size_t rows_left_out;
    VEC(struct column) columns;
    int module_width; /* 0 without that column, as is the next */
    int group_width;
    bool has_titles; /* of events, since there are several */
    bool withheld_a_ratio;
    struct buffer room;
};

static const struct tree_cost *cost_of(const struct hot_table *table, size_t event, uint32_t frame)
{
    static const struct tree_cost none;

    return table->costs.items[event].frames ? &table->costs.items[event].frames[frame] : &none;
}

static int gather_costs(struct hot_table *table)
{
    vec_for_each(event, &table->view->events) {
        if (vec_push(&table->costs, (struct event_costs){0}))
            return -ENOMEM;
        if (!event->rows.count)
            continue;
        if (vec_push(&table->sampled, table->costs.count - 1))
            return -ENOMEM;

        struct event_costs *costs = &table->costs.items[table->costs.count - 1];
        if (table->is_python) {
            if (view_python_costs(table->view, event, &costs->frames, &costs->waits))
                return -ENOMEM;
            continue;
        }
        costs->frames = view_frame_costs(table->view, event);
        costs->waits = view_wait_costs(table->view, event);
        if (!costs->frames || !costs->waits)
            return -ENOMEM;
    }
    return find_ratios(table->view, &table->ratios);
}

/* The heavier frame comes first, by the first event in which they differ. */
static int compare_weights(const struct hot_table *table, uint32_t a, uint32_t b, bool by_total)
{
    vec_for_each(event, &table->sampled) {
        const struct tree_cost *left = cost_of(table, *event, a),
                               *right = cost_of(table, *event, b);
        int order = by_total ? COMPARE(right->total.weight, left->total.weight)
                             : COMPARE(right->self.weight, left->self.weight);

        if (order)
            return order;
    }
    return 0;
}

static int compare_by_events(const void *left, const void *right, void *context)
{
    const struct hot_table *table = context;
    const struct tree_frame *frames = table->view->tree.frames.items;
    uint32_t a = ((const struct row *)left)->frame, b = ((const struct row *)right)->frame;
    int order = table->view->options.sort_by_total ? compare_weights(table, a, b, true) : 0;

    if (!order)
        order = compare_weights(table, a, b, false);
    if (!order)
        order = compare_weights(table, a, b, true);
    return order ? order : strcmp(frames[a].name, frames[b].name);
}

static int compare_by_rank(const void *left, const void *right, void *context)
{
    int order = COMPARE(((const struct row *)right)->rank, ((const struct row *)left)->rank);

    return order ? order : compare_by_events(left, right, context);
}

/* Callers' totals lack the stacks that were cut below them, so the table ends with those. */
static int add_gap_row(struct hot_table *table)
{
    const struct call_tree *tree = &table->view->tree;

    for (uint32_t frame = 0;
         view_listed_role(table->view) == ROLE_CODE && frame < tree->frames.count; frame++)
        if (tree->frames.items[frame].role == ROLE_TRUNCATED)
            return vec_push(&table->rows, (struct row){.frame = frame});
    return 0;
}

/* What is hot in any event gets a row; the rows then follow the first event. */
static int choose_rows(struct hot_table *table)
{
    const struct view *view = table->view;
    size_t limit = table->options->limit;

    for (uint32_t frame = 0; frame < view->tree.frames.count; frame++) {
        struct row row = {.frame = frame};

        if (view->tree.frames.items[frame].role != view_listed_role(view) ||
            (table->is_python && view->tree.frames.items[frame].kind != MODULE_PYTHON))
            continue;
        vec_for_each(event, &table->sampled) {
            const struct tree_cost *cost = cost_of(table, *event, frame);
            double share = cost_share(view->options.sort_by_total ? &cost->total : &cost->self,
                                      &view->events.items[*event].total);

            row.rank = share > row.rank ? share : row.rank;
        }
        if (vec_push(&table->rows, row))
            return -ENOMEM;
    }
    if (limit && table->rows.count > limit) {
        qsort_r(table->rows.items, table->rows.count, sizeof(struct row), compare_by_rank, table);
        table->rows_left_out = table->rows.count - limit;
        table->rows.count = limit;
    }
    if (table->rows.count)
        qsort_r(table->rows.items, table->rows.count, sizeof(struct row), compare_by_events, table);
    return table->is_python ? 0 : add_gap_row(table);
}

static struct figure ratio_cell(struct hot_table *table, const struct ratio *ratio, uint32_t frame)
{
    const struct cost *denominator = &cost_of(table, ratio->denominator, frame)->self;
    double value = ratio_value(&cost_of(table, ratio->numerator, frame)->self, denominator);
    struct figure figure = {"-"};

    if (value < 0)
        table->withheld_a_ratio = true;
    else
        snprintf(figure.text, sizeof(figure.text), ratio->is_rate ? "%.2f%%" : "%.2f",
                 ratio->is_rate ? 100 * value : value);
    return figure;
}

static struct figure amount_cell(const struct view_event *event, uint64_t weight)
{
    return weight ? text_amount((double)weight, text_unit_in_cells(event->unit))
                  : (struct figure){"-"};
}

static struct figure share_cell(const struct cost *part, const struct view_event *event)
{
    return part->samples ? text_percent((double)part->weight, (double)event->total.weight)
                         : (struct figure){"-"};
}

static struct figure cell(struct hot_table *table, const struct column *column, uint32_t frame)
{
    if (column->measure == RATIO)
        return ratio_cell(table, &table->ratios.items[column->source], frame);

    const struct view_event *event = &table->view->events.items[column->source];
    const struct tree_cost *cost = cost_of(table, column->source, frame);
    const struct wait_cost *waits = &table->costs.items[column->source].waits[frame];

    switch (column->measure) {
    case SELF_SHARE:
        return share_cell(&cost->self, event);
    case TOTAL_SHARE:
        return share_cell(&cost->total, event);
    case SELF_AMOUNT:
        return amount_cell(event, cost->self.weight);
    case BLOCKED:
        return amount_cell(event, waits->blocked.weight);
    case PREEMPTED:
        return amount_cell(event, waits->preempted.weight);
    default:
        return cost->self.samples ? text_count(cost->self.samples) : (struct figure){"-"};
    }
}

static int add_column(struct hot_table *table, enum measure measure, size_t source,
                      const char *heading)
{
    struct column column = {measure, source, heading, (int)display_width(heading)};

    vec_for_each(row, &table->rows) {
        int width = (int)display_width(cell(table, &column, row->frame).text);

        column.width = width > column.width ? width : column.width;
    }
    return vec_push(&table->columns, column);
}

static int width_of_columns(const struct hot_table *table, size_t first, size_t end)
{
    int width = 0;

    for (size_t i = first; i < end; i++)
        width += table->columns.items[i].width + GAP;
    return width;
}

static bool columns_fit(const struct hot_table *table, size_t first, size_t end)
{
    return width_of_columns(table, first, end) + MIN_NAME_COLUMNS <= (int)table->options->columns;
}

/* An event's name stands over its columns, the first of which widens to hold it. */
static void make_room_for_title(struct hot_table *table, size_t first, const char *title)
{
    int wanted = (int)display_width(fit_name(&table->room, title, MIN_NAME_COLUMNS - GAP)) + GAP;
    int width = width_of_columns(table, first, table->columns.count);

    if (width < wanted)
        table->columns.items[first].width += wanted - width;
}

static int add_event_columns(struct hot_table *table, size_t position)
{
    const struct view *view = table->view;
    const struct view_event *event = &view->events.items[position];
    bool lists_code = view_listed_role(view) == ROLE_CODE;
    bool is_alone = !table->has_titles;
    size_t first = table->columns.count;
    int failed = add_column(table, SELF_SHARE, position, lists_code ? "self" : "share");

    if (lists_code)
        failed |= add_column(table, TOTAL_SHARE, position, "total");

    size_t essential = table->columns.count;
    if (is_alone && !view->options.count_samples)
        failed |= add_column(table, SELF_AMOUNT, position,
                             *text_unit_in_cells(event->unit) ? "time" : event->unit);
    if (view_event_has_waits(view, event)) {
        failed |= add_column(table, BLOCKED, position, "blocked");
        failed |= add_column(table, PREEMPTED, position, "preempted");
    }
    if (is_alone)
        failed |= add_column(table, SELF_SAMPLES, position, "samples");
    if (failed)
        return -ENOMEM;
    while (table->columns.count > essential && !columns_fit(table, first, table->columns.count))
        table->columns.count--;
    if (!is_alone)
        make_room_for_title(table, first, event->name);
    return 0;
}

static const char *group_name(const struct hot_table *table, const struct tree_frame *frame)
{
    return frame->group ? table->view->tree.frames.items[frame->group - 1].name : "";
}

static void widen(int *width, const char *text, int most)
{
    size_t needed = display_width(text);

    if (needed > (size_t)*width)
        *width = needed > (size_t)most ? most : (int)needed;
}

static void measure_names(struct hot_table *table)
{
    const struct view_options *options = &table->view->options;

    table->module_width = options->by <= BY_LINE ? (int)strlen("module") : 0;
    if (options->within && options->by < BY_THREAD)
        table->group_width = (int)strlen(grouping_names[options->within]);
    vec_for_each(row, &table->rows) {
        const struct tree_frame *frame = &table->view->tree.frames.items[row->frame];

        if (table->module_width)
            widen(&table->module_width, frame->module, MAX_MODULE_COLUMNS);
        widen(&table->group_width, group_name(table, frame), MAX_GROUP_COLUMNS);
    }
}

static int choose_columns(struct hot_table *table)
{
    size_t events = 0;

    vec_for_each(event, &table->view->events)
        events += !catalog_event_only_tracks(table->view->catalog, event->source);
    table->has_titles = events > 1;
    for (size_t i = 0; i < table->view->events.count; i++)
        if (table->view->events.items[i].total.samples && add_event_columns(table, i))
            return -ENOMEM;
    for (size_t i = 0; i < table->ratios.count; i++)
        if (add_column(table, RATIO, i, table->ratios.items[i].name))
            return -ENOMEM;
    measure_names(table);
    return 0;
}

/* The columns of one event stay together; each ratio is a group of its own. */
static size_t end_of_group(const struct hot_table *table, size_t first)
{
    const struct column *columns = table->columns.items;
    size_t end = first + 1;

    while (end < table->columns.count && columns[end].measure != SELF_SHARE &&
           columns[end].measure != RATIO)
        end++;
    return end;
}

static void put_titles(struct hot_table *table, size_t first, size_t end)
{
    if (!table->has_titles || table->columns.items[first].measure == RATIO)
        return;
    for (size_t i = first, next; i < end && table->columns.items[i].measure != RATIO; i = next) {
        const char *name = table->view->events.items[table->columns.items[i].source].name;

        next = end_of_group(table, i);
        int width = width_of_columns(table, i, next) - GAP;
        put_padded(table->out, styled(table->options, STYLE_BOLD),
                   fit_name(&table->room, name, (size_t)width), i == first ? width : width + GAP);
    }
    putc('\n', table->out);
}

static const char *style_of_cell(const struct hot_table *table, const struct column *column,
                                 uint32_t frame)
{
    if (column->measure != SELF_SHARE)
        return NULL;

    double share = cost_share(&cost_of(table, column->source, frame)->self,
                              &table->view->events.items[column->source].total);
    return styled(table->options, style_of_share(share));
}

/* Returns the width that is left. */
static int put_group(struct hot_table *table, int width, const char *name, const char *style)
{
    int taken = table->group_width < width / 2 ? table->group_width : width / 2;

    if (taken <= 0)
        return width;
    put_padded(table->out, style, fit_name(&table->room, name, (size_t)taken), -(taken + GAP));
    return width - taken - GAP;
}

/* The name comes last and takes what is left. The module gives way to it. */
static void put_names(struct hot_table *table, int width, const struct tree_frame *frame,
                      const char *style)
{
    static const char inlined[] = " (inlined)";
    int module_width = table->module_width < width / 2 ? table->module_width : width / 2;

    if (module_width && width - module_width - GAP >= MIN_NAME_COLUMNS) {
        put_padded(table->out, style ? style : styled(table->options, STYLE_FAINT),
                   fit_name(&table->room, frame->module, (size_t)module_width),
                   -(module_width + GAP));
        width -= module_width + GAP;
    }

    const char *name = fit_name(&table->room, frame->name, width > 1 ? (size_t)width : 1);
    put_styled(table->out, style, name);
    if (frame->always_inlined && (int)(display_width(name) + strlen(inlined)) <= width)
        put_styled(table->out, styled(table->options, STYLE_FAINT), inlined);
    putc('\n', table->out);
}

static void put_part(struct hot_table *table, size_t first, size_t end)
{
    const struct column *columns = table->columns.items;
    const struct view_options *options = &table->view->options;
    const char *bold = styled(table->options, STYLE_BOLD);
    int width = (int)table->options->columns - width_of_columns(table, first, end);
    struct tree_frame heading = {.name = grouping_names[table->view->options.by],
                                 .module = "module"};
    char two_keys[32];

    if (options->within && !table->group_width) {
        snprintf(two_keys, sizeof(two_keys), "%s / %s", grouping_names[options->within],
                 heading.name);
        heading.name = two_keys;
    }
    putc('\n', table->out);
    if (table->is_python)
        put_wrapped(table->out, NULL, "",
                    "Python alone, where self includes the native code that it calls:",
                    table->options->columns);
    put_titles(table, first, end);
    for (size_t i = first; i < end; i++) {
        put_padded(table->out, bold, columns[i].heading, columns[i].width);
        put_padded(table->out, NULL, "", GAP);
    }
    put_names(table, put_group(table, width, grouping_names[options->within], bold), &heading,
              bold);
    vec_for_each(row, &table->rows) {
        for (size_t i = first; i < end; i++) {
            put_padded(table->out, style_of_cell(table, &columns[i], row->frame),
                       cell(table, &columns[i], row->frame).text, columns[i].width);
            put_padded(table->out, NULL, "", GAP);
        }

        const struct tree_frame *frame = &table->view->tree.frames.items[row->frame];
        put_names(table, put_group(table, width, group_name(table, frame), NULL), frame, NULL);
    }
}

/* Events that do not fit beside the others get a further table with the same rows. */
static void put_table(struct hot_table *table)
{
    char note[128];

    for (size_t first = 0, end; first < table->columns.count; first = end) {
        end = end_of_group(table, first);
        while (end < table->columns.count && columns_fit(table, first, end_of_group(table, end)))
            end = end_of_group(table, end);
        put_part(table, first, end);
    }
    snprintf(note, sizeof(note), "%s more; --limit 0 lists all",
             text_count(table->rows_left_out).text);
    if (table->rows_left_out)
        put_wrapped(table->out, NULL, "and ", note, table->options->columns);
    snprintf(note, sizeof(note), "a ratio is withheld unless both its events have %d own samples",
             RATIO_MIN_SAMPLES);
    if (table->withheld_a_ratio)
        put_wrapped(table->out, NULL, "", note, table->options->columns);
}

static bool prepare(struct hot_table *table)
{
    return !gather_costs(table) && !choose_rows(table) && !choose_columns(table);
}

/* Returns 0, or -ENOMEM if a name found no room. */
static int table_free(struct hot_table *table)
{
    vec_for_each(costs, &table->costs) {
        free(costs->frames);
        free(costs->waits);
    }
    vec_free(&table->costs);
    vec_free(&table->sampled);
    vec_free(&table->ratios);
    vec_free(&table->rows);
    vec_free(&table->columns);
    return buffer_finish(&table->room);
}

int write_text(FILE *out, const struct view *view, const struct output_options *options)
{
    struct hot_table all = {.out = out, .view = view, .options = options};
    struct hot_table python = {.out = out, .view = view, .options = options, .is_python = true};
    bool has_python = view->options.by <= BY_LINE && view_has_python_callers(view);
    bool failed =
        !prepare(&all) || (has_python && !prepare(&python)) || put_summary(out, view, options);

    if (!failed && python.rows.count)
        put_table(&python);
    if (!failed && all.rows.count)
        put_table(&all);
    failed = failed || put_wait_table(out, view, options) || put_process_table(out, view, options);
    put_warnings(out, &view->notices, options);
    failed |= table_free(&python) != 0;
    return table_free(&all) || failed ? -ENOMEM : 0;
}
