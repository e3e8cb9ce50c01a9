#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "internal/spelling.h"
#include "profiler/cli/common/commands.h"
#include "profiler/cli/common/habits.h"
#include "symbolize/elf/mapped.h"

static const struct command *const commands[] = {
    &record_command, &report_command, &diff_command, &annotate_command,
    &script_command, &top_command,    &stat_command, &list_command,
    &doctor_command, &push_command,   NULL,
};

static void print_overview(FILE *out)
{
    fputs("usage: pmcprof COMMAND [OPTION]...\n\n"
          "Samples a program and shows where its time goes, with whole stacks and right names.\n\n"
          "Commands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\nExamples:\n"
          "  pmcprof record --report flame.svg -- ./program\n"
          "  pmcprof report\n\n"
          "'pmcprof COMMAND --help' gives options and examples; --version gives the version.\n",
          out);
}

static const struct command *find_command(const char *name)
{
    struct spelling spelling = {.typed = name};

    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        spelling_offer(&spelling, (*command)->name);
    }
    if (habit_advice(NULL, name))
        cli_error("there is no command '%s'; %s", name, habit_advice(NULL, name));
    else if (spelling.nearest)
        cli_error("there is no command '%s'; did you mean '%s'?", name, spelling.nearest);
    else
        cli_error("there is no command '%s'; 'pmcprof --help' lists them", name);
    return NULL;
}

/*
 * A file that took the number of a closed stream would receive our messages. These placeholders
 * can be neither read nor written, and a launched command finds the streams closed again.
 */
static void reserve_closed_streams(void)
{
    int fd;

    do
        fd = open("/", O_PATH | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

int main(int argc, char **argv)
{
    reserve_closed_streams();
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "version") == 0) {
        puts("pmcprof " PMCPROF_VERSION);
        return EXIT_SUCCESS;
    }

    bool wants_help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
                      strcmp(argv[1], "help") == 0;
    if (wants_help && argc == 2) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }

    const struct command *command = find_command(argv[wants_help ? 2 : 1]);
    if (!command)
        return EXIT_USAGE;
    if (wants_help) {
        fputs(command->help, stdout);
        return EXIT_SUCCESS;
    }

    /* A launched command must inherit SIGBUS as we found it. */
    pthread_atfork(NULL, NULL, mapped_guard_remove);
    mapped_guard_install();
    int status = command->run(argc - 1, argv + 1);
    mapped_guard_remove();
    return status;
}
