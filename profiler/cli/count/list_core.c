#include "profiler/cli/count/list_core.h"

#include "profiler/cli/common/reporting.h"
#include "profiler/doctor/event_listing.h"
#include "profiler/event/arm/cores.h"
#include "profiler/output/escape.h"
#include "profiler/output/terminal.h"

static bool is_listed(const struct arm_core *core, const struct arm_event *event,
                      const char *pattern)
{
    return arm_event_is_listed(core, event) && event_listing_matches(pattern, event->name);
}

static bool has_match(const struct arm_core *core, const char *pattern)
{
    for (const struct arm_event *event = arm_events; event->name; event++)
        if (is_listed(core, event, pattern))
            return true;
    return false;
}

static void put_json(const struct arm_core *core, const char *pattern)
{
    const char *separator = "";

    printf("{\"core\": \"%s\", \"counters\": %u, \"events\": [", core->name, core->counters);
    for (const struct arm_event *event = arm_events; event->name; event++) {
        if (!is_listed(core, event, pattern))
            continue;

        bool is_supported = arm_core_has(core, event);
        const struct arm_event *instead = is_supported ? NULL : arm_event_substitute(core, event);
        printf("%s\n  {\"name\": \"%s\", \"code\": %u, \"supported\": %s, \"description\": ",
               separator, event->name, event->code, is_supported ? "true" : "false");
        put_json_string(stdout, event->description);
        if (instead)
            printf(", \"substitute\": \"%s\"}", instead->name);
        else
            fputs(", \"substitute\": null}", stdout);
        separator = ",";
    }
    fputs("]}\n", stdout);
}

static void put_section(const struct arm_core *core, const char *pattern, bool supported)
{
    struct output_options options = result_options(stdout);
    const char *heading = supported ? "Events" : "Architected, but not implemented";

    for (const struct arm_event *event = arm_events; event->name; event++) {
        if (!is_listed(core, event, pattern) || arm_core_has(core, event) != supported)
            continue;
        if (heading) {
            putchar('\n');
            put_styled(stdout, options.color ? STYLE_BOLD : NULL, heading);
            putchar('\n');
        }
        heading = NULL;

        const struct arm_event *instead = supported ? NULL : arm_event_substitute(core, event);
        char label[64], text[192];
        snprintf(label, sizeof(label), "  r%02x  %-26s ", event->code, event->name);
        snprintf(text, sizeof(text), "%s%s%s", event->description, instead ? "; use " : "",
                 instead ? instead->name : "");
        put_wrapped(stdout, NULL, label, text, options.columns);
    }
}

static void put_text(const struct arm_core *core, const char *pattern)
{
    printf("%s (part 0x%03x): %u counters beside the cycle counter\n", core->name, core->part,
           core->counters);
    if (!core->filters_modes)
        puts(
            "It counts user and kernel mode together, which needs perf_event_paranoid 1 or lower.");
    put_section(core, pattern, true);
    put_section(core, pattern, false);
}

static int reject_core(const char *name)
{
    struct buffer known = {0};

    for (const struct arm_core *core = arm_cores; core->name; core++)
        buffer_printf(&known, "%s%s", known.size ? ", " : "", core->name);
    cli_error("there is no table for the core '%s'; choose from %s", name, buffer_text(&known));
    buffer_free(&known);
    return EXIT_USAGE;
}

int list_core(const char *name, const char *pattern, bool json)
{
    const struct arm_core *core = arm_core_by_name(name);

    if (!core)
        return reject_core(name);

    bool found = has_match(core, pattern);
    if (json)
        put_json(core, pattern);
    else if (found)
        put_text(core, pattern);
    if (!found)
        cli_error("no event matches '%s'; 'pmcprof list --core %s' shows them all", pattern,
                  core->name);
    return result_close(stdout, NULL, 0) && found ? EXIT_SUCCESS : EXIT_FAILURE;
}
