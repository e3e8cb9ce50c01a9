#include "profiler/cli/common/target_options.h"

#include <limits.h>
#include <signal.h>
#include <sys/resource.h>

#include "internal/clock.h"
#include "profiler/target/launch.h"

static bool parse_duration(const char *text, struct target_spec *spec)
{
    if (!cli_parse_seconds("--duration", text, &spec->duration))
        return false;
    if (!spec->duration)
        cli_error("--duration must be above 0; leave it out to measure until the end");
    return spec->duration;
}

/* A program may have a number for its name. */
static bool is_id(const char *word)
{
    char path[PATH_MAX];

    return *word && !word[strspn(word, "0123456789")] && !launch_find_program(word, path);
}

bool cli_next_target_option(const struct command *command, int argc, char **argv,
                            const char *letters, const struct option *options, int *option)
{
    if ((*option == 'p' || *option == 't') && optind < argc && is_id(argv[optind]))
        optarg = argv[optind++];
    else
        *option = cli_next_option(command, argc, argv, letters, options);
    return *option != OPTION_END;
}

static bool take_once(const char *option, const char *value, const char **setting)
{
    if (*setting || !*value)
        cli_error("%s takes one name, and may be given once", option);
    else
        *setting = value;
    return *setting == value;
}

static bool take_name(const char *name, struct target_spec *spec)
{
    if (*name && !strchr(name, '/'))
        return cli_have_memory(vec_push(&spec->names, name));
    cli_error("--name takes a program's name without its directory, such as nginx, not '%s'", name);
    return false;
}

bool cli_target_option(int option, const char *value, struct target_spec *spec)
{
    switch (option) {
    case 'p':
        return cli_parse_ids("-p", value, 1, &spec->pids);
    case 't':
        return cli_parse_ids("-t", value, 1, &spec->tids);
    case OPTION_NAME:
        return take_name(value, spec);
    case 'u':
        return take_once("-u", value, &spec->user);
    case 'G':
        return take_once("-G", value, &spec->cgroup);
    case OPTION_SUBPROCESSES:
        spec->with_subprocesses = true;
        return true;
    case 'C':
        spec->cpu_list = value;
        spec->system_wide = true;
        return true;
    case 'a':
        spec->system_wide = true;
        return true;
    case OPTION_DELAY:
        return cli_parse_seconds("--delay", value, &spec->delay);
    case OPTION_DURATION:
        return parse_duration(value, spec);
    default:
        return false;
    }
}

static const char *find_conflict(const struct target_spec *spec)
{
    bool has_processes = spec->pids.count || spec->names.count || spec->user;

    if (spec->system_wide && target_spec_attaches(spec))
        return "-a and -C measure every process, so they exclude -p and -t, and --name, -u and -G";
    if (spec->cgroup && (has_processes || spec->tids.count))
        return "-G measures all of a cgroup, so it excludes -p, -t, --name and -u";
    if (spec->with_subprocesses && spec->tids.count && !has_processes)
        return "-t measures only the threads given, so it excludes --subprocesses, which needs -p";
    return NULL;
}

bool cli_target_finish(const struct command *command, int argc, char **argv,
                       struct target_spec *spec)
{
    const char *conflict = find_conflict(spec);

    spec->command = optind < argc ? argv + optind : NULL;
    if (conflict) {
        cli_error("%s; choose one kind", conflict);
        return false;
    }
    if (!spec->command && !target_spec_attaches(spec) && !spec->system_wide) {
        cli_error("nothing to measure: give a command, as in 'pmcprof %s -- ./program', "
                  "or -p PID, --name NAME or -a",
                  command->name);
        return false;
    }
    return true;
}

int cli_open_target(const struct target_spec *spec, struct target **target, struct error *error)
{
    struct rlimit limit;

    launch_remember_environment();
    /* Each event takes a descriptor for each thread and CPU. */
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    /* Were it ignored, the kernel would throw the command's status away. */
    signal(SIGCHLD, SIG_DFL);

    int result = target_open(spec, target, error);
    if (result == 0)
        cli_catch_signals(target_command_pid(*target));
    return result;
}

int cli_await_command(struct target *target, const char *activity)
{
    unsigned signals_before = cli_signal_count();
    uint64_t tell_at = monotonic_ns() + NS_PER_SECOND;
    struct error warning;

    if (target_take_warning(target, &warning))
        cli_warning("%s", warning.message);
    while (target_poll(target) != TARGET_ENDED && target_command_pid(target) &&
           cli_signal_count() == signals_before) {
        target_wait(target, 100 * NS_PER_MS);
        if (activity && monotonic_ns() >= tell_at) {
            cli_note("%s has ended, but the command still runs; Ctrl-C ends it", activity);
            tell_at = UINT64_MAX;
        }
    }
    return target_finish(target, true);
}
