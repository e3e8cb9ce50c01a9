#include <signal.h>
#include <stdatomic.h>

#include "internal/clock.h"
#include "profiler/cli/common/cli.h"

#define STALL_LIMIT (2 * NS_PER_SECOND)

/* Lock-free atomics, so a handler may use them. They order nothing else. */
static atomic_uint signal_count;
static atomic_int forward_to;

static void note_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    int pid = atomic_load(&forward_to);

    (void)context;
    if (pid > 0 && info->si_code <= 0 && info->si_pid != pid)
        kill(pid, number);
    atomic_fetch_add(&signal_count, 1);
    errno = saved_errno;
}

void cli_catch_signals(int32_t command_pid)
{
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | SA_RESTART};

    atomic_store(&forward_to, command_pid);
    for (size_t i = 0; i < ARRAY_COUNT(ending); i++) {
        struct sigaction inherited;

        /* Under nohup a hang-up must not end the work. */
        if (ending[i] == SIGHUP && sigaction(SIGHUP, NULL, &inherited) == 0 &&
            inherited.sa_handler == SIG_IGN)
            continue;
        sigaction(ending[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

unsigned cli_signal_count(void)
{
    return atomic_load(&signal_count);
}

static struct {
    struct progress progress;
    uint64_t deadline;
    uint64_t written, give_up_time;
} patience;

static bool keep_waiting(struct progress *self, const char *activity, uint64_t done, uint64_t total)
{
    uint64_t now = monotonic_ns();

    (void)self;
    (void)activity;
    (void)total;
    if (done != patience.written || (!cli_signal_count() && now < patience.deadline))
        patience.give_up_time = now + STALL_LIMIT;
    patience.written = done;
    return now < patience.give_up_time;
}

struct progress *cli_patience(uint64_t deadline)
{
    patience.progress.keep_going = keep_waiting;
    patience.deadline = deadline;
    patience.written = UINT64_MAX;
    return &patience.progress;
}
