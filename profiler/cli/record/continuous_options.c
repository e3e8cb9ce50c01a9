#include "profiler/cli/record/continuous_options.h"

#include <strings.h>

#include "internal/clock.h"

#define SHORTEST_TIME (100 * NS_PER_MS)

/* As in perf, "5m" is a time and "5M" a size. A bare number is a size only if `needs_unit` is not
 * set. */
static bool read_size(const char *text, bool needs_unit, uint64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    char *unit;
    double size = strtod(text, &unit);
    const char *prefix = *unit ? strchr(prefixes, *unit == 'k' ? 'K' : *unit) : NULL;

    if (needs_unit && !*unit)
        return false;
    if (prefix) {
        size *= (double)((uint64_t)1024 << (10 * (prefix - prefixes)));
        unit += 1 + (unit[1] == 'i');
    }
    if ((*unit && strcasecmp(unit, "B") != 0) || !(size >= 1 && size < 1e18))
        return false;
    *bytes = (uint64_t)size;
    return true;
}

static bool is_long_enough(const char *option, uint64_t time)
{
    if (time < SHORTEST_TIME)
        cli_error("%s takes a time of at least 100ms", option);
    return time >= SHORTEST_TIME;
}

static bool take_switch(const char *text, struct continuous_options *options)
{
    options->rotates = true;
    for (const char *at = text;; at++) {
        size_t length = strcspn(at, ",");
        char word[64];

        snprintf(word, sizeof(word), "%.*s", (int)length, at);
        if (cli_read_time(word, &options->interval)) {
            if (!is_long_enough("--switch-output", options->interval))
                return false;
        } else if (strcmp(word, "signal") != 0 && !read_size(word, true, &options->size)) {
            cli_error("--switch-output takes a time such as 30s or 5m, a size such as 10M, or "
                      "signal, not '%s'",
                      text);
            return false;
        }
        at += length;
        if (!*at)
            return true;
    }
}

bool continuous_options_take(int option, const char *value, struct continuous_options *options)
{
    switch (option) {
    case OPTION_SWITCH_OUTPUT:
        return take_switch(value, options);
    case OPTION_SWITCH_MAX_FILES:
        return cli_parse_number("--switch-max-files", value, 1, INT32_MAX, &options->limits.files);
    case OPTION_SWITCH_MAX_SIZE:
        if (read_size(value, false, &options->limits.bytes))
            return true;
        cli_error("--switch-max-size takes a size such as 800K, 500M or 2G, not '%s'", value);
        return false;
    case OPTION_LAST:
        return cli_parse_seconds("--last", value, &options->last) &&
               is_long_enough("--last", options->last);
    case OPTION_PAUSED:
        options->starts_paused = true;
        return true;
    default:
        options->control = value;
        return true;
    }
}

bool continuous_options_check(const struct continuous_options *options, const char *report)
{
    if (options->last && (options->interval || options->size))
        cli_error("--last writes only on request and at the end, and --switch-output keeps "
                  "everything; give only one");
    else if ((options->limits.files || options->limits.bytes) && !options->rotates &&
             !options->last)
        cli_error("--switch-max-files and --switch-max-size limit a series of files; add "
                  "--switch-output or --last");
    else if (report && options->rotates && !options->last)
        cli_error("--report takes one recording, and --switch-output writes many; run 'pmcprof "
                  "report' on them instead");
    else
        return true;
    return false;
}
