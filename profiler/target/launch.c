#include "profiler/target/launch.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "os/procfs.h"

enum {
    STATUS_NOT_STARTED = 125,
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
};

/* What the held command reads from its channel. */
enum {
    ORDER_RUN,
    ORDER_PERMIT_TRACING,
};

static const int changed_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ, SIGCHLD};

static struct {
    bool is_known;
    bool ignored[ARRAY_COUNT(changed_signals)];
    struct rlimit descriptors;
} original;

void launch_remember_environment(void)
{
    struct sigaction action;

    if (original.is_known)
        return;
    for (size_t i = 0; i < ARRAY_COUNT(changed_signals); i++)
        original.ignored[i] =
            sigaction(changed_signals[i], NULL, &action) == 0 && action.sa_handler == SIG_IGN;
    original.is_known = getrlimit(RLIMIT_NOFILE, &original.descriptors) == 0;
}

/* The file that execvp would choose, or else one that it would be denied. */
static bool find_program(const char *name, char path[PATH_MAX], struct stat *status)
{
    bool found = false;

    if (strchr(name, '/')) {
        snprintf(path, PATH_MAX, "%s", name);
        return stat(path, status) == 0;
    }
    for (const char *at = getenv("PATH"); at; at = strchr(at, ':')) {
        at += *at == ':';
        int length = (int)strcspn(at, ":");

        snprintf(path, PATH_MAX, "%.*s%s%s", length, at, length ? "/" : "", name);
        if (stat(path, status) || S_ISDIR(status->st_mode))
            continue;
        found = true;
        if (access(path, X_OK) == 0)
            break;
    }
    return found;
}

bool launch_find_program(const char *name, char *path)
{
    struct stat status;

    return find_program(name, path, &status);
}

static bool is_in_path(const char *name)
{
    char path[PATH_MAX];

    return launch_find_program(name, path);
}

static bool is_script(const char *path)
{
    char start[3];

    return procfs_text(start, sizeof(start), "%s", path) == 0 && strcmp(start, "#!") == 0;
}

const char *launch_obstacle(const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    struct statvfs filesystem;

    if (!find_program(name, path, &status) || !S_ISREG(status.st_mode) || access(path, X_OK) ||
        is_script(path) || procfs_number(0, "/proc/sys/fs/suid_dumpable") == 1)
        return NULL;
    if (access(path, R_OK))
        return "is not readable";
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 || statvfs(path, &filesystem) ||
        (filesystem.f_flag & ST_NOSUID))
        return NULL;
    if ((status.st_mode & S_ISUID) && status.st_uid != geteuid())
        return "is setuid";
    if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) && status.st_gid != getegid())
        return "is setgid";
    return geteuid() && getxattr(path, "security.capability", NULL, 0) > 0 ? "has file capabilities"
                                                                           : NULL;
}

_Noreturn static void run_child(int channel, char *const *command)
{
    char order;

    for (size_t i = 0; i < ARRAY_COUNT(changed_signals); i++)
        signal(changed_signals[i], original.ignored[i] ? SIG_IGN : SIG_DFL);
    setrlimit(RLIMIT_NOFILE, &original.descriptors);
    do {
        if (TEMP_FAILURE_RETRY(read(channel, &order, 1)) != 1)
            _exit(STATUS_NOT_STARTED);
        /* By the time of the order to run, the tracer has attached and needs no permit. */
        prctl(PR_SET_PTRACER, order == ORDER_PERMIT_TRACING ? (long)getppid() : 0L);
    } while (order == ORDER_PERMIT_TRACING && send(channel, &order, 1, MSG_NOSIGNAL));

    execvp(command[0], command);
    int failure = errno;
    /* execvp also says this of a directory in PATH that it may not search. */
    if (failure == EACCES && !strchr(command[0], '/') && !is_in_path(command[0]))
        failure = ENOENT;
    send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(failure == ENOENT || failure == ENOTDIR ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE);
}

static int cannot_fork(int failure, const char *name, struct error *error)
{
    return error_set(error, failure, "cannot start %s: %s; check 'ulimit -a' and free memory", name,
                     strerror(failure));
}

int launch_fork(struct launch *launch, char *const *command, struct error *error)
{
    int ends[2];

    launch_remember_environment();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return cannot_fork(errno, command[0], error);

    pid_t pid = fork();
    int failure = errno;
    if (pid == 0) {
        close(ends[0]);
        run_child(ends[1], command);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return cannot_fork(failure, command[0], error);
    }
    *launch = (struct launch){.pid = pid, .channel = ends[0]};
    return 0;
}

static int explain_exec(const char *name, int failure, struct error *error)
{
    bool is_path = strchr(name, '/'), exists = access(name, F_OK) == 0;

    if (failure == ENOENT && exists && is_path)
        return error_set(error, failure,
                         "cannot run %s: its interpreter or loader is not found; "
                         "check its #! line, or 'file %s'",
                         name, name);
    if (failure == ENOENT && exists)
        return error_set(error, failure, "%s: command not found in PATH; did you mean ./%s?", name,
                         name);
    if (failure == ENOENT || failure == ENOTDIR)
        return error_set(error, failure, "%s: command not found; check the %s", name,
                         is_path ? "path" : "name and PATH");
    if (failure == EACCES)
        return error_set(error, failure,
                         "cannot run %s: it is not an executable file; check the "
                         "path, or 'chmod +x' it",
                         name);
    return error_set(error, failure, "cannot run %s: %s; check it with 'file'", name,
                     strerror(failure));
}

void launch_permit_tracing(const struct launch *launch)
{
    char order = ORDER_PERMIT_TRACING;

    if (send(launch->channel, &order, 1, MSG_NOSIGNAL) == 1)
        TEMP_FAILURE_RETRY(recv(launch->channel, &order, 1, 0));
}

int launch_release(struct launch *launch, const char *name, struct error *error)
{
    int failure = 0;

    send(launch->channel, &(char){ORDER_RUN}, 1, MSG_NOSIGNAL);
    /* A successful exec closes the other end. */
    ssize_t size = TEMP_FAILURE_RETRY(read(launch->channel, &failure, sizeof(failure)));
    close(launch->channel);
    launch->channel = -1;
    return size == sizeof(failure) ? explain_exec(name, failure, error) : 0;
}

bool launch_has_exited(const struct launch *launch)
{
    siginfo_t info = {0};

    return !launch->pid || waitid(P_PID, (id_t)launch->pid, &info, WEXITED | WNOHANG | WNOWAIT) ||
           info.si_pid;
}

void launch_reap(struct launch *launch)
{
    int status;

    if (!launch->pid)
        return;
    if (launch->channel >= 0)
        close(launch->channel);
    if (TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0)) < 0)
        launch->status = STATUS_NOT_STARTED;
    else
        launch->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    launch->pid = 0;
    launch->channel = -1;
}
