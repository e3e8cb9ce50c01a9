#include "profiler/cli/common/filter_options.h"

#include "os/cpus.h"

static bool take_numbers(number_list *list, const char *option, const char *text)
{
    for (;;) {
        size_t length = strcspn(text, ",");
        uint64_t number;
        char word[64];

        snprintf(word, sizeof(word), "%.*s", (int)length, text);
        if (!cli_parse_number(option, word, 0, INT32_MAX, &number) ||
            !cli_have_memory(vec_push(list, (int32_t)number)))
            return false;
        if (!text[length])
            return true;
        text += length + 1;
    }
}

static bool take_cpus(number_list *list, const char *text)
{
    struct cpus cpus;

    if (!cpus_parse(text, &cpus)) {
        cli_error("--cpu takes a list of CPUs, such as 1 or 0,2-3, not '%s'", text);
        return false;
    }
    cpus_for_each(cpu, &cpus)
        if (!cli_have_memory(vec_push(list, cpu)))
            return false;
    return true;
}

static bool take_time(struct sample_filter *filter, const char *text)
{
    const char *comma = strchr(text, ',');
    char from[64];

    if (!comma) {
        cli_error("--time takes FROM,TO in seconds, such as 1.5,3 or ,3 or 1.5, (not '%s')", text);
        return false;
    }
    snprintf(from, sizeof(from), "%.*s", (int)(comma - text), text);
    filter->from = filter->to = 0;
    if ((*from && !cli_parse_seconds("--time", from, &filter->from)) ||
        (comma[1] && !cli_parse_seconds("--time", comma + 1, &filter->to)))
        return false;
    if (comma[1] && filter->to <= filter->from) {
        cli_error("--time %s is empty; TO must be later than FROM", text);
        return false;
    }
    return true;
}

static bool take_pattern(struct stack_pattern *pattern, const char *option, const char *text)
{
    struct error error;

    if (stack_pattern_compile(pattern, option, text, &error) == 0)
        return true;
    cli_error("%s", error.message);
    return false;
}

bool filters_take_option(struct filters *filters, int option, const char *value)
{
    switch (option) {
    case OPTION_FOCUS:
        return take_pattern(&filters->stacks.focus, "--focus", value);
    case OPTION_IGNORE:
        return take_pattern(&filters->stacks.ignore, "--ignore", value);
    case OPTION_COMM:
        return cli_have_memory(vec_push(&filters->samples.thread_names, value));
    case OPTION_ONLY_PID:
        return take_numbers(&filters->samples.pids, "--pid", value);
    case OPTION_ONLY_TID:
        return take_numbers(&filters->samples.tids, "--tid", value);
    case OPTION_ONLY_CPU:
        return take_cpus(&filters->samples.cpus, value);
    default:
        return take_time(&filters->samples, value);
    }
}

void filters_free(struct filters *filters)
{
    sample_filter_free(&filters->samples);
    stack_filter_free(&filters->stacks);
}
