#include "profiler/cli/common/commands.h"
#include "profiler/cli/common/reporting.h"
#include "profiler/doctor/doctor.h"
#include "profiler/output/escape.h"
#include "profiler/output/terminal.h"
#include "profiler/selftest/selftest.h"
#include "profiler/selftest/timer_check.h"

static const char doctor_help[] =
    "usage: pmcprof doctor [--thorough] [--json]\n"
    "\n"
    "Tries each thing that profiling needs, as the user who runs it, and says how to\n"
    "mend what does not work. It changes nothing. The exit status is 1 when perf events\n"
    "are unusable or give a wrong answer, and 0 when they work, even with limits.\n"
    "\n"
    "Options:\n"
    "      --thorough          also measure workloads with known answers on each kind\n"
    "                          of core; takes under a minute\n"
    "      --json              print JSON\n"
    "\n"
    "Examples:\n"
    "  pmcprof doctor\n"
    "  pmcprof doctor --thorough > bug-report.txt\n"
    "  sudo pmcprof doctor --json\n";

static const struct {
    const char *name, *style, *conclusion;
} statuses[] = {
    [CHECK_OK] = {"ok", STYLE_FAINT, "Everything works."},
    [CHECK_LIMITED] = {"limited", STYLE_YELLOW, "Profiling works, within the limits above."},
    [CHECK_FAILED] = {"failed", STYLE_RED,
                      "Profiling does not work until the failures above are mended."},
};

struct examination {
    bool json;
    struct output_options options;
    size_t count;
    enum check_status worst;
    const char *pmu; /* of the previous check */
};

static void put_text_check(const struct examination *examination, const struct check *check)
{
    const struct output_options *options = &examination->options;
    char label[48];

    if (check->pmu && check->pmu != examination->pmu)
        printf("\nOn the CPUs of %s:\n", check->pmu);
    snprintf(label, sizeof(label), "%-8s %-18s ", statuses[check->status].name, check->name);
    put_hanging(stdout, options->color ? statuses[check->status].style : NULL, label,
                check->detail.message, options->columns);
}

static void put_json_check(const struct check *check, bool is_first)
{
    printf("%s\n  {\"name\": \"%s\", \"status\": \"%s\", \"detail\": ",
           is_first ? "{\"checks\": [" : ",", check->name, statuses[check->status].name);
    put_json_string(stdout, check->detail.message);
    if (check->pmu) {
        fputs(", \"pmu\": ", stdout);
        put_json_string(stdout, check->pmu);
    }
    putchar('}');
}

static void put_check(void *context, const struct check *check)
{
    struct examination *examination = context;

    if (examination->json)
        put_json_check(check, examination->count == 0);
    else
        put_text_check(examination, check);
    fflush(stdout);
    examination->count++;
    examination->pmu = check->pmu;
    if (check->status > examination->worst)
        examination->worst = check->status;
}

static int examine(bool json, bool thorough)
{
    struct examination examination = {.json = json, .options = result_options(stdout)};
    struct check check;

    for (size_t i = 0; doctor_run(i, &check); i++) {
        put_check(&examination, &check);
        if (i == 0 && check.status == CHECK_FAILED)
            break;
    }

    struct check timers = timer_check_run();
    put_check(&examination, &timers);

    bool can_profile = examination.worst != CHECK_FAILED;
    if (thorough && can_profile && !json)
        puts("\nWorkloads with known answers:");
    bool finished =
        !thorough || !can_profile || cli_have_memory(selftest_run(put_check, &examination));

    enum check_status worst = examination.worst;
    if (json)
        printf("],\n \"status\": \"%s\"}\n", statuses[worst].name);
    else if (can_profile && worst == CHECK_FAILED)
        puts("\nA known answer came out wrong. If that stays so on an idle machine, do not trust "
             "such\nfigures here, and please report this output.");
    else if (!can_profile && timers.status == CHECK_OK)
        puts("\nrecord and top work with timers; the rest needs the failures above to be mended.");
    else
        printf("\n%s\n", statuses[worst].conclusion);
    return result_close(stdout, NULL, 0) && finished && worst != CHECK_FAILED ? EXIT_SUCCESS
                                                                              : EXIT_FAILURE;
}

static int run_doctor(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"thorough", no_argument, NULL, 't'}, {0}};
    bool json = false, thorough = false;
    int option;

    while ((option = cli_next_option(&doctor_command, argc, argv, "", options)) != OPTION_END) {
        if (option == OPTION_BAD)
            return EXIT_USAGE;
        json |= option == 'j';
        thorough |= option == 't';
    }
    if (optind < argc) {
        cli_error("doctor examines the machine and takes no operand; leave out '%s'", argv[optind]);
        return EXIT_USAGE;
    }
    return examine(json, thorough);
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "find out what works on this machine, and how to mend the rest",
    .help = doctor_help,
    .run = run_doctor,
};
