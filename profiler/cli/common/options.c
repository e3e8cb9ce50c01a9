/* Option parsing and its messages. */
#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "internal/buffer.h"
#include "internal/clock.h"
#include "internal/spelling.h"
#include "profiler/cli/common/cli.h"
#include "profiler/cli/common/habits.h"

static void reject_option(const struct command *command, const char *argument,
                          const struct option *options)
{
    char typed[SPELLING_MAX_LENGTH];
    struct spelling spelling = {.typed = typed};

    if (strncmp(argument, "--", 2) == 0)
        snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(argument, "="), argument);
    else
        snprintf(typed, sizeof(typed), "-%c", optopt);
    if (habit_advice(command->name, typed)) {
        cli_error("%s has no option %s; %s", command->name, typed,
                  habit_advice(command->name, typed));
        return;
    }
    if (strncmp(argument, "--", 2) != 0) {
        cli_error("%s has no option -%c; see 'pmcprof %s --help'", command->name, optopt,
                  command->name);
        return;
    }
    snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(argument + 2, "="), argument + 2);
    for (const struct option *option = options; option->name; option++)
        spelling_offer(&spelling, option->name);

    if (spelling.nearest && strcmp(spelling.nearest, typed) == 0)
        cli_error("--%s takes no value; leave out the '=' and what follows it", typed);
    else if (spelling.nearest)
        cli_error("%s has no option --%s; did you mean --%s?", command->name, typed,
                  spelling.nearest);
    else
        cli_error("%s has no option --%s; see 'pmcprof %s --help'", command->name, typed,
                  command->name);
}

int cli_next_option(const struct command *command, int argc, char **argv, const char *letters,
                    const struct option *options)
{
    bool stop_at_operand = letters[0] == '+';
    char spec[128];

    snprintf(spec, sizeof(spec), "%s:h%s", stop_at_operand ? "+" : "", letters + stop_at_operand);
    int before = optind;
    int option = getopt_long(argc, argv, spec, options, NULL);
    /* Inside a run of letters, optind has not yet moved past the argument. */
    const char *argument = optind > before ? argv[optind - 1] : "-";

    if (option == 'h' || (option == '?' && strcmp(argument, "--help") == 0)) {
        fputs(command->help, stdout);
        exit(EXIT_SUCCESS);
    }
    if (option == ':') {
        cli_error("%s needs a value; see 'pmcprof %s --help'", argument, command->name);
        return OPTION_BAD;
    }
    if (option == '?')
        reject_option(command, argument, options);
    return option;
}

bool cli_parse_number(const char *option, const char *text, uint64_t min, uint64_t max,
                      uint64_t *value)
{
    char *end;

    errno = 0;
    *value = strtoull(text, &end, 10);
    if (isdigit((unsigned char)text[0]) && !*end && !errno && *value >= min && *value <= max)
        return true;
    cli_error("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", option, min, max,
              text);
    return false;
}

bool cli_parse_ids(const char *option, const char *text, uint64_t min, number_list *list)
{
    for (;;) {
        /* pidof puts spaces between its ids, and pgrep newlines. */
        size_t length = strcspn(text, ", \n");
        uint64_t number;
        char word[64];

        snprintf(word, sizeof(word), "%.*s", (int)length, text);
        if (!cli_parse_number(option, word, min, INT32_MAX, &number) ||
            !cli_have_memory(vec_push(list, (int32_t)number)))
            return false;
        if (!text[length])
            return true;
        text += length + 1;
    }
}

bool cli_read_time(const char *text, uint64_t *nanoseconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1},   {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1},
                 {"m", 60}, {"min", 60},  {"h", 3600},  {"d", 86400}};
    const double longest = 1e9;
    char *unit;
    double number = strtod(text, &unit);

    for (size_t i = 0; unit != text && i < ARRAY_COUNT(units); i++) {
        double seconds = number * units[i].seconds;

        if (strcmp(unit, units[i].name) == 0 && seconds >= 0 && seconds <= longest) {
            *nanoseconds = (uint64_t)llround(seconds * (double)NS_PER_SECOND);
            return true;
        }
    }
    return false;
}

bool cli_parse_seconds(const char *option, const char *text, uint64_t *nanoseconds)
{
    if (cli_read_time(text, nanoseconds))
        return true;
    cli_error("%s takes seconds, such as 2 or 0.5, or a time such as 500ms, 5m or 2h, not '%s'",
              option, text);
    return false;
}

bool cli_parse_milliseconds(const char *option, const char *text, uint64_t min,
                            uint64_t *nanoseconds)
{
    bool has_unit = *text && isalpha((unsigned char)text[strlen(text) - 1]);

    if (has_unit && cli_read_time(text, nanoseconds) && *nanoseconds >= min * NS_PER_MS)
        return true;
    if (!cli_parse_number(option, text, min, INT32_MAX, nanoseconds))
        return false;
    *nanoseconds *= NS_PER_MS;
    return true;
}

bool cli_parse_choice(const char *option, const char *text, const char *const *choices,
                      size_t count, int *choice)
{
    struct buffer list = {0};

    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(text, choices[i]) == 0) {
            *choice = (int)i;
            return true;
        }
    }
    for (size_t i = 0; i < count; i++)
        buffer_printf(&list, "%s%s", i == 0 ? "" : i + 1 == count ? " or " : ", ", choices[i]);
    cli_error("%s takes %s, not '%s'", option, buffer_text(&list), text);
    buffer_free(&list);
    return false;
}
