#include "profiler/annotate/subject.h"

#include "internal/spelling.h"
#include "internal/twins.h"
#include "profiler/model/text.h"
#include "profiler/output/terminal.h"

#define MAX_CANDIDATES 8
#define CANDIDATE_COLUMNS 64

enum likeness {
    LIKE_EXACTLY,
    LIKE_IN_SHORT,
    UNLIKE,
};

/* The user copies a name from a report, where it was made plain. */
static bool reads_the_same(const char *name, const void *text)
{
    const char *typed = text;

    while (*name && *typed)
        if (text_next(&name) != text_next(&typed))
            return false;
    return !*name && !*typed;
}

/* "push" is short for "list::push(int)", "list<T>::push" and "push.isra.0", not for a parameter. */
static bool is_short_for(const char *name, const void *typed)
{
    size_t length = strlen(typed);
    size_t depth = 0;

    for (const char *at = name; *at && length; at++) {
        bool starts_word = at == name || strchr(": ./", at[-1]);

        if (!depth && starts_word && strncmp(at, typed, length) == 0 &&
            (!at[length] || strchr("(<.[@", at[length]) || strncmp(at + length, " (", 2) == 0))
            return true;
        if (*at == '(' || *at == '<')
            depth++;
        else if (depth && (*at == ')' || *at == '>'))
            depth--;
    }
    return false;
}

static enum likeness compare_names(const char *name, const char *typed)
{
    if (reads_the_same(name, typed) || twins_any(name, reads_the_same, typed))
        return LIKE_EXACTLY;
    return is_short_for(name, typed) || twins_any(name, is_short_for, typed) ? LIKE_IN_SHORT
                                                                             : UNLIKE;
}

uint32_t frames_within(const struct catalog *catalog, const struct location *location,
                       const char *function_name)
{
    for (uint32_t count = location->source_frame_count; count; count--) {
        const struct source_frame *frame =
            &catalog->source_frames.items[location->first_source_frame + count - 1];

        if (strcmp(catalog_text(catalog, catalog->functions.items[frame->function].name),
                   function_name) == 0)
            return count;
    }
    return 0;
}

static bool location_holds(const struct catalog *catalog, uint32_t id, uint32_t function)
{
    const struct location *location = &catalog->locations.items[id];

    for (uint32_t i = 0; i < location->source_frame_count; i++)
        if (catalog->source_frames.items[location->first_source_frame + i].function == function)
            return true;
    return location->function == function;
}

static int compare_sites(const void *left, const void *right, void *context)
{
    const struct location *locations = context;
    const struct sampled_address *a = left, *b = right;

    return COMPARE(locations[a->location].address, locations[b->location].address);
}

static int add_to_site(struct subject *subject, struct id_map *site_ids, uint32_t location,
                       const struct share *share)
{
    uint32_t id = id_map_get(site_ids, location);

    share_add(&subject->share, share);
    if (id < subject->sites.count) {
        share_add(&subject->sites.items[id].share, share);
        return 0;
    }
    if (id_map_put(site_ids, location, (uint32_t)subject->sites.count))
        return -ENOMEM;
    return vec_push(&subject->sites, (struct sampled_address){location, *share});
}

/* `innermost` is room for an id for each stack. */
static int weigh_subject(const struct view *view, struct subject *subject, uint32_t *innermost)
{
    const struct catalog *catalog = view->catalog;
    struct id_map site_ids = {0};
    int result = 0;

    for (uint32_t id = 0; id < catalog->stacks.count; id++) {
        const struct stack_node *node = &catalog->stacks.items[id];

        if (location_holds(catalog, node->location, subject->function))
            innermost[id] = id;
        else
            innermost[id] = node->parent == NO_ID ? NO_ID : innermost[node->parent];
    }
    vec_for_each(row, &view->events.items[0].rows) {
        uint32_t stack = view->profile->tallies.items[row->tally].key.stack;
        struct share share = {.total = view_row_cost(view, row)};

        if (result || innermost[stack] == NO_ID)
            continue;
        if (innermost[stack] == stack)
            share.self = share.total;
        result = add_to_site(subject, &site_ids, catalog->stacks.items[innermost[stack]].location,
                             &share);
    }
    id_map_free(&site_ids);
    if (subject->sites.count)
        qsort_r(subject->sites.items, subject->sites.count, sizeof(struct sampled_address),
                compare_sites, catalog->locations.items);
    return result;
}

static int add_subjects(const struct view *view, const char *typed, enum likeness likeness,
                        subject_list *subjects)
{
    const struct catalog *catalog = view->catalog;
    uint32_t *innermost = calloc(catalog->stacks.count + 1, sizeof(*innermost));
    int result = innermost ? 0 : -ENOMEM;

    for (uint32_t function = 0; !result && function < catalog->functions.count; function++) {
        struct subject subject = {.catalog = catalog, .function = function};

        if (compare_names(subject_name(&subject), typed) != likeness)
            continue;
        result = weigh_subject(view, &subject, innermost);
        if (!result && subject.sites.count)
            result = vec_push(subjects, subject);
        if (result)
            vec_free(&subject.sites);
    }
    free(innermost);
    return result;
}

static int reject_name(const struct view *view, const hot_table *table, const char *typed,
                       struct error *error)
{
    struct spelling spelling = {.typed = typed};
    struct buffer advice = {0};
    const char *containing = NULL;

    vec_for_each(entry, table) {
        const char *name = view->tree.frames.items[entry->frame].name;

        spelling_offer(&spelling, name);
        if (!containing && *typed && strcasestr(name, typed))
            containing = name;
    }
    if (spelling.nearest || containing)
        buffer_printf(&advice, "the nearest is '%.120s', and ",
                      spelling.nearest ? spelling.nearest : containing);
    buffer_append_text(&advice, table->count ? "the hottest are " : "that event has none at all");
    view_list_hottest(view, &advice);
    error_describe(error, "no function '%.100s' has %s samples; %s", typed,
                   view->events.items[0].name, buffer_text(&advice));
    buffer_free(&advice);
    return -ENOENT;
}

static int compare_totals(const void *left, const void *right)
{
    const struct hot_entry *a = left, *b = right;
    int order = COMPARE(b->cost.total.weight, a->cost.total.weight);

    return order ? order : COMPARE(a->frame, b->frame);
}

/* By total, since an interpreted function has next to no weight of its own. */
static int list_candidates(const struct view *view, hot_table *table, const char *typed,
                           struct error *error)
{
    struct buffer list = {0}, room = {0};
    size_t count = 0;

    vec_sort(table, compare_totals);
    vec_for_each(entry, table) {
        const char *name = view->tree.frames.items[entry->frame].name;

        if (strstr(name, typed) && count++ < MAX_CANDIDATES)
            buffer_printf(
                &list, "%s%s (%s)", count > 1 ? ", " : "", fit_name(&room, name, CANDIDATE_COLUMNS),
                text_percent(cost_share(&entry->cost.total, &view->events.items[0].total), 1).text);
    }
    error_describe(error, "'%.60s' is part of %zu functions' names; give more of one: %s%s", typed,
                   count, buffer_text(&list), count > MAX_CANDIDATES ? ", ..." : "");
    buffer_free(&list);
    buffer_free(&room);
    return -ENOENT;
}

/* Takes `typed` as a part of a name, which must be the only one to have that part. */
static int add_by_part(const struct view *view, const char *typed, subject_list *subjects,
                       struct error *error)
{
    hot_table table = {0};
    const char *found = NULL;
    bool is_unique = true;
    int result = view_hot_table(view, &view->events.items[0], &table) ? error_no_memory(error) : 0;

    vec_for_each(entry, &table) {
        const char *name = view->tree.frames.items[entry->frame].name;

        if (*typed && strstr(name, typed)) {
            is_unique &= !found || strcmp(found, name) == 0;
            found = name;
        }
    }
    if (!result && !is_unique)
        result = list_candidates(view, &table, typed, error);
    else if (!result && found && add_subjects(view, found, LIKE_EXACTLY, subjects))
        result = error_no_memory(error);
    if (!result && !subjects->count)
        result = reject_name(view, &table, typed, error);
    vec_free(&table);
    return result;
}

static int compare_subjects(const void *left, const void *right)
{
    const struct subject *a = left, *b = right;
    int order = COMPARE(b->share.total.weight, a->share.total.weight);

    return order ? order : COMPARE(a->function, b->function);
}

int subjects_find(const struct view *view, const char *name, subject_list *subjects,
                  struct error *error)
{
    if (add_subjects(view, name, LIKE_EXACTLY, subjects) ||
        (!subjects->count && add_subjects(view, name, LIKE_IN_SHORT, subjects)))
        return error_no_memory(error);

    int result = subjects->count ? 0 : add_by_part(view, name, subjects, error);
    vec_sort(subjects, compare_subjects);
    return result;
}

void subjects_free(subject_list *subjects)
{
    vec_for_each(subject, subjects)
        vec_free(&subject->sites);
    vec_free(subjects);
}
