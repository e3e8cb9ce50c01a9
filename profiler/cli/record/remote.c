#include "profiler/cli/record/remote.h"

#include <signal.h>
#include <stdatomic.h>

/* So that a flood of commands cannot keep the recorder from its samples. */
#define COMMANDS_PER_STEP 4096

/* Lock-free atomics, so a handler may use them. They order nothing else. */
static atomic_uint toggles, snapshots;

static void count_signal(int number)
{
    atomic_fetch_add(number == SIGUSR1 ? &toggles : &snapshots, 1);
}

void remote_catch_signals(void)
{
    struct sigaction action = {.sa_handler = count_signal, .sa_flags = SA_RESTART};

    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
}

static int take_snapshot(struct destination *destination, struct error *error)
{
    if (destination_takes_snapshots(destination))
        return destination_snapshot(destination, error);
    cli_warning("a snapshot needs --switch-output or --last; the recording goes on");
    return 0;
}

static int obey_signals(struct remote *remote, struct capture *capture,
                        struct destination *destination, struct error *error)
{
    int result = 0;

    if (remote->snapshots_seen != atomic_load(&snapshots)) {
        remote->snapshots_seen = atomic_load(&snapshots);
        result = take_snapshot(destination, error);
    }
    for (; result == 0 && remote->toggles_seen != atomic_load(&toggles); remote->toggles_seen++) {
        result = capture_pause(capture, !capture_is_paused(capture), error);
        cli_note("sampling is %s", capture_is_paused(capture) ? "paused" : "on");
    }
    return result;
}

static int obey_command(struct remote *remote, const struct control_command *command,
                        struct capture *capture, struct destination *destination,
                        struct error *error)
{
    bool is_done = true;
    int result = 0;

    switch (command->verb) {
    case CONTROL_ENABLE:
    case CONTROL_DISABLE:
        result = capture_pause(capture, command->verb == CONTROL_DISABLE, error);
        break;
    case CONTROL_SNAPSHOT:
        is_done = destination_takes_snapshots(destination);
        result = take_snapshot(destination, error);
        break;
    case CONTROL_MARK:
        result = capture_mark(capture, command->text, error);
        break;
    case CONTROL_STOP:
        remote->was_told_to_stop = true;
        capture_stop(capture);
        break;
    case CONTROL_PING:
        break;
    case CONTROL_UNKNOWN:
        cli_warning(
            "'%.60s' is no control command; use enable, disable, snapshot, mark TEXT or stop",
            command->text);
        is_done = false;
        break;
    case CONTROL_TOO_LONG:
        cli_warning("a control command is longer than %d bytes, and was ignored",
                    CONTROL_MAX_LINE - 1);
        is_done = false;
        break;
    }
    control_answer(remote->control, is_done && result == 0);
    return result;
}

int remote_obey(struct remote *remote, struct capture *capture, struct destination *destination,
                struct error *error)
{
    struct control_command command;
    int result = obey_signals(remote, capture, destination, error);

    if (!remote->control)
        return result;
    for (int i = 0; result == 0 && i < COMMANDS_PER_STEP && control_next(remote->control, &command);
         i++)
        result = obey_command(remote, &command, capture, destination, error);
    capture_wake_on(capture, control_fd(remote->control));
    /* A snapshot or a stop has taken effect once its file is there, and answers keep their order.
     */
    if (!remote->was_told_to_stop && !destination_owes_snapshot(destination))
        control_send_answers(remote->control);
    return result;
}

void remote_close(struct remote *remote)
{
    if (remote->control)
        control_send_answers(remote->control);
    control_close(remote->control);
    remote->control = NULL;
}
