#include "profiler/cli/common/habits.h"

#include <stdbool.h>
#include <string.h>

#include "internal/vec.h"

#define READERS "report script diff annotate"
#define MEASURERS "record stat top"

/* The first two fields are lists of words. */
static const struct {
    const char *commands, *words, *advice;
} habits[] = {
    {"", "archive buildid-cache buildid-list",
     "a recording holds its names and lines, so copying it is enough"},
    {"", "evlist", "'pmcprof report' lists a recording's events in its heading"},
    {"", "inject", "jitdump files are read while recording; see record --jit"},
    {"", "sched", "record --off-cpu shows where threads wait, and for how long"},
    {"", "data", "report --format converts a recording"},
    {"report", "-g -G --call-graph --inverted --hierarchy",
     "--format tree shows callers and callees"},
    {"report", "--tui --gtk", "-o profile.html writes a page to explore"},
    {"report", "--percent-limit", "-n N lists the N hottest functions"},
    {"report", "--show-nr-samples --show-total-period", "the table has both already"},
    {"report", "-t --field-separator -F --fields", "scripts can read --format json or folded"},
    {"report", "-T --threads", "use --by thread"},
    {"report", "-D --dump-raw-trace", "'pmcprof script' prints every sample"},
    {"report script", "--header --header-only -I",
     "the key \"recording\" of report --format json has those facts"},
    {READERS, "-c --comms", "use --comm NAME, once for each name"},
    {READERS, "-S --symbols --symbol-filter", "use --focus REGEX"},
    {READERS, "-d --dsos", "--by module lists modules, and --own-code leaves the system's out"},
    {READERS, "-C", "use --cpu"},
    {READERS, "-f --force", "leave it out; any file that you may read is read"},
    {READERS, "-k --vmlinux --kallsyms", "the kernel's names are in the recording"},
    {READERS, "--inline", "inlined calls are shown unless --no-inline is given"},
    {"annotate diff", "--stdio --stdio2", "leave it out; the output is text"},
    {"annotate", "-s --symbol", "give the function's name by itself"},
    {MEASURERS, "--all-user", "put :u after the event, as in -e cycles:u"},
    {MEASURERS, "--all-kernel", "put :k after the event, as in -e cycles:k"},
    {"record", "-b -j --branch-any --branch-filter",
     "branch stacks are not recorded; whole call stacks are"},
    {"record", "-B -N --no-buildid --no-buildid-cache --buildid-all --buildid-mmap",
     "leave it out; build ids are always kept, and no cache is written"},
    {"record", "-T -P -s --timestamp --period --sample-cpu --stat",
     "leave it out; every sample has its time, period, thread and CPU"},
    {"record", "-k --clockid",
     "leave it out; the wall clock is kept, and report --time takes times of day"},
    {"record", "--overwrite", "--last TIME keeps only the latest samples"},
    {"record", "--switch-events", "use --off-cpu"},
    {"stat", "--timeout", "use --duration, as in --duration 500ms"},
};

static bool has_word(const char *list, const char *word)
{
    size_t length = strlen(word);

    for (const char *at = list; at; at = strchr(at, ' ') ? strchr(at, ' ') + 1 : NULL)
        if (strcspn(at, " ") == length && strncmp(at, word, length) == 0)
            return true;
    return false;
}

const char *habit_advice(const char *command, const char *word)
{
    for (size_t i = 0; i < ARRAY_COUNT(habits); i++)
        if (has_word(habits[i].commands, command ? command : "") && has_word(habits[i].words, word))
            return habits[i].advice;
    return NULL;
}
