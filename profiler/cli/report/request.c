#include "profiler/cli/report/request.h"

#include <malloc.h>

#include "profiler/model/latency.h"

#include "os/cpus.h"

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

static bool take_pattern(struct stack_pattern *pattern, const char *option, const char *text)
{
    struct error error;

    return cli_succeeded(stack_pattern_compile(pattern, option, text, &error), &error);
}

static bool take_name(name_patterns *patterns, const char *option, const char *text)
{
    struct error error;

    return cli_succeeded(name_patterns_add(patterns, option, text, &error), &error);
}

bool request_take_option(struct request *request, int option, const char *value)
{
    switch (option) {
    case 'o':
        request->out = value;
        return true;
    case 'e':
        request->view.events = value;
        return true;
    case 'n':
        return cli_parse_number("--limit", value, 0, UINT32_MAX, &request->limit);
    case OPTION_NO_INLINE:
        request->view.no_inline = true;
        return true;
    case OPTION_FOCUS:
        return take_pattern(&request->stacks.focus, "--focus", value);
    case OPTION_IGNORE:
        return take_pattern(&request->stacks.ignore, "--ignore", value);
    case OPTION_COMM:
        return take_name(&request->samples.thread_names, "--comm", value);
    case OPTION_NOT_COMM:
        return take_name(&request->samples.excluded_names, "--not-comm", value);
    case OPTION_HIDE:
        return take_pattern(&request->stacks.hide, "--hide", value);
    case OPTION_OWN_CODE:
        request->stacks.own_code = true;
        return true;
    case OPTION_ONLY_PID:
        return cli_parse_ids("--pid", value, 0, &request->samples.pids);
    case OPTION_ONLY_TID:
        return cli_parse_ids("--tid", value, 0, &request->samples.tids);
    case OPTION_ONLY_CPU:
        return take_cpus(&request->samples.cpus, value);
    case OPTION_TIME:
        return time_range_take(value, &request->time_range);
    default:
        return inputs_take_option(&request->inputs, option, value);
    }
}

void request_free(struct request *request)
{
    inputs_free(&request->inputs);
    sample_filter_free(&request->samples);
    time_range_free(&request->time_range);
    stack_filter_free(&request->stacks);
}

static int read_profile(const struct request *request, const struct loaded *loaded,
                        struct error *error)
{
    struct latency_sink held = latency_sink_make();
    bool by_latency = request->view.by_latency;
    int result = inputs_read(&request->inputs, loaded->catalog,
                             by_latency ? &held.sink : &loaded->profile->sink, error);

    if (result == 0 && by_latency)
        result = latency_sink_drain(&held, loaded->profile, error);
    latency_sink_free(&held);
    profile_seal(loaded->profile);
    catalog_forget_stack_index(loaded->catalog);
    return result;
}

/*
 * After a large block is freed, glibc serves blocks of up to that size from its heap. There a table
 * that grows leaves its old copies resident.
 */
static void keep_large_tables_mapped(void)
{
    const int large = 2 << 20;

    mallopt(M_MMAP_THRESHOLD, large);
    mallopt(M_TRIM_THRESHOLD, 2 * large);
}

bool request_load(struct request *request, struct profile_options kept, struct loaded *loaded)
{
    struct inputs *inputs = &request->inputs;
    struct error error;

    keep_large_tables_mapped();
    kept.filter = &request->samples;
    request->view.stack_filter = &request->stacks;
    inputs->skip_lines = request->view.no_inline && request->view.by != BY_LINE;
    *loaded = (struct loaded){.catalog = catalog_new()};

    int result = time_range_resolve(&request->time_range, inputs, &request->samples, &error);
    if (loaded->catalog)
        loaded->profile = profile_new(loaded->catalog, &kept);
    if (!loaded->profile)
        return cli_have_memory(-ENOMEM);
    if (!result && !cli_succeeded(read_profile(request, loaded, &error), &error))
        return false;
    if (!result)
        result = view_new(loaded->profile, &request->view, &loaded->view, &error);
    if (!result || !inputs->label)
        return cli_succeeded(result, &error);
    cli_error("%s: %s", inputs->label, error.message);
    return false;
}

void loaded_free(struct loaded *loaded)
{
    view_free(loaded->view);
    profile_free(loaded->profile);
    catalog_free(loaded->catalog);
}

void name_other_events(const struct view *view)
{
    struct buffer others = {0};

    for (uint32_t i = 0; i < view->catalog->events.count; i++)
        if (!view_shows_source(view, i) && !catalog_event_only_tracks(view->catalog, i))
            buffer_printf(&others, "%s%s", others.size ? ", " : "",
                          catalog_text(view->catalog, view->catalog->events.items[i].name));
    if (others.size)
        cli_note("showing %s; the recording also has %s%s, which -e selects",
                 view->events.items[0].name, buffer_text(&others),
                 has_wall_clock(view->catalog) ? ", " WALL_CLOCK_EVENT : "");
    buffer_free(&others);
}
