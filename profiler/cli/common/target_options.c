#include "profiler/cli/common/target_options.h"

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

bool cli_target_option(int option, const char *value, struct target_spec *spec)
{
    switch (option) {
    case 'p':
        return cli_parse_ids("-p", value, 1, &spec->pids);
    case 't':
        return cli_parse_ids("-t", value, 1, &spec->tids);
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

bool cli_target_finish(const struct command *command, int argc, char **argv,
                       struct target_spec *spec)
{
    bool attaches = spec->pids.count || spec->tids.count;

    spec->command = optind < argc ? argv + optind : NULL;
    if (attaches && spec->system_wide) {
        cli_error("-a and -C measure every process, so they exclude -p and -t; choose one kind");
        return false;
    }
    if (!spec->command && !attaches && !spec->system_wide) {
        cli_error("nothing to measure: give a command, as in 'pmcprof %s -- ./program', "
                  "or -p PID, or -a",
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
