#include "profiler/cli/push/uploader.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "internal/clock.h"
#include "profiler/cli/push/backlog.h"
#include "profiler/cli/push/push_file.h"

#define LAST_TRY_TIME (10 * NS_PER_SECOND)
#define LOOK_INTERVAL_MS 100
#define NICENESS 10

struct greeting {
    int result;
    struct error error;
};

/* A signal that ends the recorder reaches us too, but its last file is still to come. */
static void ignore_signals(void)
{
    static const int ignored[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                                  SIGPIPE, SIGUSR1, SIGUSR2, SIGXFSZ};

    for (size_t i = 0; i < ARRAY_COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);
}

/* Waits for a word from the recorder, or until `deadline` unless that is 0. False at its end. */
static bool await_recorder(int socket, uint64_t deadline)
{
    uint64_t now = monotonic_ns();
    int timeout = !deadline ? -1 : deadline > now ? (int)((deadline - now) / NS_PER_MS + 1) : 0;
    char word;

    return poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, timeout) <= 0 ||
           recv(socket, &word, 1, 0) > 0;
}

static void serve_series(int socket, struct backlog *backlog)
{
    /* A killed recorder's uploader may still be making its last try. */
    while (!bookmark_acquire(&backlog->bookmark))
        if (!await_recorder(socket, monotonic_ns() + LOOK_INTERVAL_MS * NS_PER_MS))
            return;
    do
        backlog_send(backlog);
    while (await_recorder(socket, backlog->next_try));
    backlog_finish(backlog);
}

static void serve_one_file(int socket, struct push_run *run, const char *path)
{
    char word;

    if (recv(socket, &word, 1, 0) <= 0)
        return;
    push_file(run, path);
    push_summarise(run);
    if (run->has_failed)
        cli_note("the recording is kept; 'pmcprof push URL %s' tries again", path);
}

static void run_uploader(int socket, const struct push_options *options, const char *output,
                         bool is_series)
{
    struct push_run run = {.labels = &options->labels, .failure_prefix = "warning: "};
    struct backlog backlog = {.bookmark.fd = -1};
    struct greeting greeting = {0};

    ignore_signals();
    setpriority(PRIO_PROCESS, 0, NICENESS);
    greeting.result = store_open(&options->store, &run.store, &greeting.error);
    if (greeting.result == 0 && is_series)
        greeting.result = backlog_open(&backlog, output, run.store, run.labels, &greeting.error);
    send(socket, &greeting, sizeof(greeting), MSG_NOSIGNAL);
    if (greeting.result == 0 && is_series)
        serve_series(socket, &backlog);
    else if (greeting.result == 0)
        serve_one_file(socket, &run, output);
    backlog_close(&backlog);
    store_free(run.store);
}

int uploader_start(struct uploader *uploader, const struct push_options *options,
                   const char *output, bool is_series, struct error *error)
{
    struct greeting greeting;
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
    int cause = errno;

    if (pid == 0) {
        close(ends[0]);
        run_uploader(ends[1], options, output, is_series);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_set(error, cause, "cannot start the uploader: %s; check 'ulimit -a'",
                         strerror(cause));
    }
    *uploader = (struct uploader){.pid = pid, .socket = ends[0]};
    unsetenv(CREDENTIALS_VARIABLE); /* a launched command has no business with them */
    if (TEMP_FAILURE_RETRY(recv(ends[0], &greeting, sizeof(greeting), 0)) != sizeof(greeting))
        return error_set(error, EIO, "the uploader died as it started; try 'pmcprof push'");
    *error = greeting.error;
    return greeting.result;
}

void uploader_wake(struct uploader *uploader)
{
    if (!uploader->pid || uploader->has_died ||
        send(uploader->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1 || errno == EAGAIN)
        return;
    uploader->has_died = true;
    cli_warning("the uploader has died, so files wait on disk until pmcprof is started again");
}

void uploader_finish(struct uploader *uploader)
{
    uint64_t deadline = monotonic_ns() + LAST_TRY_TIME;
    unsigned signals = cli_signal_count();
    struct pollfd end = {.fd = uploader->socket, .events = POLLIN};

    if (!uploader->pid)
        return;
    shutdown(uploader->socket, SHUT_WR);
    while (poll(&end, 1, LOOK_INTERVAL_MS) <= 0) {
        if (monotonic_ns() < deadline && cli_signal_count() == signals)
            continue;
        kill(uploader->pid, SIGKILL);
        cli_warning("gave up waiting for the store; what it has not taken is still on disk");
        break;
    }
    TEMP_FAILURE_RETRY(waitpid(uploader->pid, NULL, 0));
    close(uploader->socket);
    *uploader = (struct uploader){0};
}
