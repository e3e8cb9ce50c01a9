#include "profiler/cli/common/commands.h"
#include "profiler/cli/common/reporting.h"
#include "profiler/doctor/doctor.h"
#include "profiler/output/escape.h"
#include "profiler/output/terminal.h"

static const char doctor_help[] =
    "usage: pmcprof doctor [--json]\n"
    "\n"
    "Tries each thing that profiling needs, as the user who runs it, and says how to\n"
    "mend what does not work. It changes nothing. The exit status is 1 when profiling\n"
    "is impossible, and 0 when it works, even with limits.\n"
    "\n"
    "Options:\n"
    "      --json              print JSON\n"
    "\n"
    "Examples:\n"
    "  pmcprof doctor\n"
    "  sudo pmcprof doctor --json\n";

static const struct {
    const char *name, *style, *conclusion;
} statuses[] = {
    [CHECK_OK] = {"ok", STYLE_FAINT, "Everything works."},
    [CHECK_LIMITED] = {"limited", STYLE_YELLOW, "Profiling works, within the limits above."},
    [CHECK_FAILED] = {"failed", STYLE_RED,
                      "Profiling does not work until the failures above are mended."},
};

static void put_check(const struct check *check, const struct output_options *options)
{
    char label[48];

    snprintf(label, sizeof(label), "%-8s %-18s ", statuses[check->status].name, check->name);
    put_hanging(stdout, options->color ? statuses[check->status].style : NULL, label,
                check->detail.message, options->columns);
}

static void put_json_check(const struct check *check, bool is_first)
{
    printf("%s\n  {\"name\": \"%s\", \"status\": \"%s\", \"detail\": ",
           is_first ? "{\"checks\": [" : ",", check->name, statuses[check->status].name);
    put_json_string(stdout, check->detail.message);
    putchar('}');
}

static int examine(bool json)
{
    struct output_options options = result_options(stdout);
    enum check_status worst = CHECK_OK;
    struct check check;

    for (size_t i = 0; doctor_run(i, &check); i++) {
        if (json)
            put_json_check(&check, i == 0);
        else
            put_check(&check, &options);
        worst = check.status > worst ? check.status : worst;
        if (i == 0 && check.status == CHECK_FAILED)
            break;
    }
    if (json)
        printf("],\n \"status\": \"%s\"}\n", statuses[worst].name);
    else
        printf("\n%s\n", statuses[worst].conclusion);
    return result_close(stdout, NULL, 0) && worst != CHECK_FAILED ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_doctor(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
    bool json = false;
    int option;

    while ((option = cli_next_option(&doctor_command, argc, argv, "", options)) != OPTION_END) {
        if (option == OPTION_BAD)
            return EXIT_USAGE;
        json = true;
    }
    if (optind < argc) {
        cli_error("doctor examines the machine and takes no operand; leave out '%s'", argv[optind]);
        return EXIT_USAGE;
    }
    return examine(json);
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "find out what works on this machine, and how to mend the rest",
    .help = doctor_help,
    .run = run_doctor,
};
