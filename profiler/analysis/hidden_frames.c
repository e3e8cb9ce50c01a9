#include "profiler/analysis/hidden_frames.h"

#include "profiler/analysis/own_code.h"

/* A gap such as [unknown] goes only if the pattern asks for it by name. */
static bool pattern_hides(const struct stack_pattern *pattern, const struct catalog *catalog,
                          uint32_t id)
{
    const char *name = catalog_function_name(catalog, id);

    if (catalog->modules.items[catalog->functions.items[id].module].kind == MODULE_UNKNOWN &&
        name[0] == '[')
        return stack_pattern_names(pattern, name);
    return stack_pattern_matches(pattern, name);
}

static int hide_system_code(struct hidden_frames *hidden, const struct catalog *catalog)
{
    bool *by_module = calloc(catalog->modules.count + 1, sizeof(bool));
    bool *is_judged = calloc(catalog->strings.count, sizeof(bool));
    int result = by_module && is_judged ? 0 : -ENOMEM;

    for (size_t id = 0; !result && id < catalog->modules.count; id++)
        by_module[id] = is_system_module(catalog, &catalog->modules.items[id]);
    for (uint32_t id = 0; !result && id < catalog->functions.count; id++)
        hidden->by_function[id] |=
            by_module[catalog->functions.items[id].module] || is_system_generated(catalog, id);
    for (size_t i = 0; !result && i < catalog->source_frames.count; i++) {
        string_id file = catalog->source_frames.items[i].file;

        if (!is_judged[file])
            hidden->by_file[file] = is_system_source(catalog_text(catalog, file));
        is_judged[file] = true;
    }
    free(by_module);
    free(is_judged);
    return result;
}

int hidden_frames_init(struct hidden_frames *hidden, const struct stack_filter *filter,
                       const struct catalog *catalog)
{
    *hidden = (struct hidden_frames){0};
    if (!filter || (!filter->hide.source && !filter->own_code))
        return 0;
    hidden->by_function = calloc(catalog->functions.count + 1, sizeof(bool));
    hidden->by_file = calloc(catalog->strings.count, sizeof(bool));
    if (!hidden->by_function || !hidden->by_file)
        return -ENOMEM;
    for (uint32_t id = 0; filter->hide.source && id < catalog->functions.count; id++) {
        hidden->by_function[id] = pattern_hides(&filter->hide, catalog, id);
        hidden->has_matched |= hidden->by_function[id];
    }
    return filter->own_code ? hide_system_code(hidden, catalog) : 0;
}

void hidden_frames_free(struct hidden_frames *hidden)
{
    free(hidden->by_function);
    free(hidden->by_file);
}
