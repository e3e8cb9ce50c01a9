#include "profiler/analysis/stack_filter.h"

#include "internal/twins.h"
#include "profiler/analysis/call_tree.h"

enum {
    MATCHES_FOCUS = 1,
    MATCHES_IGNORE = 2,
};

int stack_pattern_compile(struct stack_pattern *pattern, const char *option, const char *source,
                          struct error *error)
{
    if (pattern->source)
        return error_set(error, EINVAL, "%s is given twice; join the two as '%s|%s'", option,
                         pattern->source, source);

    int result = compile_regex(&pattern->regex, option, source, error);
    if (!result)
        pattern->source = source;
    return result;
}

bool stack_filter_is_set(const struct stack_filter *filter)
{
    return filter && (filter->focus.source || filter->ignore.source);
}

void stack_filter_free(struct stack_filter *filter)
{
    if (filter->focus.source)
        regfree(&filter->focus.regex);
    if (filter->ignore.source)
        regfree(&filter->ignore.regex);
    if (filter->hide.source)
        regfree(&filter->hide.regex);
    *filter = (struct stack_filter){0};
}

static bool regex_matches(const char *name, const void *regex)
{
    return regexec(regex, name, 0, NULL, 0) == 0;
}

bool stack_pattern_matches(const struct stack_pattern *pattern, const char *name)
{
    return pattern->source &&
           (strstr(name, pattern->source) || regex_matches(name, &pattern->regex) ||
            twins_any(name, regex_matches, &pattern->regex));
}

static uint8_t match_function(const struct stack_filter *filter, const char *name)
{
    return (stack_pattern_matches(&filter->focus, name) ? MATCHES_FOCUS : 0) |
           (stack_pattern_matches(&filter->ignore, name) ? MATCHES_IGNORE : 0);
}

bool stack_pattern_names(const struct stack_pattern *pattern, const char *marker)
{
    char word[16];

    snprintf(word, sizeof(word), "%.*s", (int)strlen(marker) - 2, marker + 1);
    return stack_pattern_matches(pattern, marker) && strstr(pattern->source, word);
}

static uint8_t match_marker(const struct stack_filter *filter, const char *marker)
{
    return (stack_pattern_names(&filter->focus, marker) ? MATCHES_FOCUS : 0) |
           (stack_pattern_names(&filter->ignore, marker) ? MATCHES_IGNORE : 0);
}

static void match_stacks(uint8_t *by_stack, const uint8_t *by_function,
                         const struct catalog *catalog, bool with_inlines)
{
    for (size_t i = 0; i < catalog->stacks.count; i++) {
        const struct stack_node *node = &catalog->stacks.items[i];
        const struct location *location = &catalog->locations.items[node->location];

        by_stack[i] = by_function[location->function];
        if (node->parent != NO_ID)
            by_stack[i] |= by_stack[node->parent];
        for (uint32_t j = 0; with_inlines && j < location->source_frame_count; j++)
            by_stack[i] |=
                by_function[catalog->source_frames.items[location->first_source_frame + j]
                                .function];
    }
}

int stack_verdicts_init(struct stack_verdicts *verdicts, const struct stack_filter *filter,
                        const struct catalog *catalog, bool with_inlines)
{
    *verdicts = (struct stack_verdicts){0};
    if (!stack_filter_is_set(filter))
        return 0;

    uint8_t *by_function = calloc(catalog->functions.count + 1, 1);
    uint8_t *by_stack = calloc(catalog->stacks.count + 1, 1);
    if (!by_function || !by_stack) {
        free(by_function);
        free(by_stack);
        return -ENOMEM;
    }
    for (size_t i = 0; i < catalog->functions.count; i++)
        by_function[i] =
            match_function(filter, catalog_text(catalog, catalog->functions.items[i].name));
    match_stacks(by_stack, by_function, catalog, with_inlines);
    free(by_function);

    *verdicts = (struct stack_verdicts){
        .required = filter->focus.source ? MATCHES_FOCUS : 0,
        .matches = by_stack,
        .truncated = match_marker(filter, MARKER_TRUNCATED),
        .blocked = match_marker(filter, MARKER_BLOCKED),
        .preempted = match_marker(filter, MARKER_PREEMPTED),
    };
    return 0;
}

bool stack_verdicts_pass(const struct stack_verdicts *verdicts, const struct catalog *catalog,
                         const struct sample *sample)
{
    if (!verdicts->matches)
        return true;

    uint8_t matches = verdicts->matches[sample->stack];
    if (sample_is_truncated(sample))
        matches |= verdicts->truncated;
    if (catalog->events.items[sample->event].is_off_cpu)
        matches |= sample->preempted ? verdicts->preempted : verdicts->blocked;
    return matches == verdicts->required;
}

bool stack_verdicts_ignore_any(const struct stack_verdicts *verdicts, const struct catalog *catalog)
{
    uint8_t matches = verdicts->truncated | verdicts->blocked | verdicts->preempted;

    for (size_t i = 0; verdicts->matches && i < catalog->stacks.count; i++)
        matches |= verdicts->matches[i];
    return matches & MATCHES_IGNORE;
}

void stack_verdicts_free(struct stack_verdicts *verdicts)
{
    free(verdicts->matches);
    verdicts->matches = NULL;
}
