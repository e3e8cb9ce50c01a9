/*
 * The JVM takes commands on the socket /tmp/.java_pidPID. It opens that socket when it gets SIGQUIT
 * while the file /tmp/.attach_pidPID exists. jcmd itself is missing from many installations, and
 * would be looked for outside the JVM's container.
 */
#include "symbolize/jit/jvm_attach.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "os/procfs.h"
#include "os/status.h"

#define LISTEN_PATIENCE (3 * NS_PER_SECOND)
#define LISTEN_POLL_MICROSECONDS 5000
#define ANSWER_PATIENCE_SECONDS 20

/* A descriptor, or a negative errno. Anyone can put a socket in /tmp, so its peer is checked. */
static int connect_to(const struct jit_process *process, int directory)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct timeval patience = {.tv_sec = ANSWER_PATIENCE_SECONDS};
    struct ucred peer = {0};
    socklen_t size = sizeof(peer);
    char name[32];

    snprintf(name, sizeof(name), ".java_pid%d", process->inner_pid);
    int handle = file_reach(directory, name, LINKS_REFUSED);
    if (handle < 0)
        return handle;
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", handle);

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int result = fd;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)))
        result = error_code(errno);
    else if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.pid != process->pid)
        result = -ECONNREFUSED;
    if (result < 0 && fd >= 0)
        close(fd);
    close(handle);
    return result;
}

static bool mentions(int32_t pid, const char *list, const char *option)
{
    FILE *file = procfs_open("/proc/%d/%s", pid, list);
    bool is_found = false;
    char *entry = NULL;
    size_t capacity = 0;

    while (file && !is_found && getdelim(&entry, &capacity, 0, file) > 0)
        is_found = strstr(entry, option);
    free(entry);
    if (file)
        fclose(file);
    return is_found;
}

/* SIGQUIT ends a JVM that does not catch it, and makes one that refuses commands print its threads.
 */
static bool may_be_signalled(int32_t pid)
{
    static const char refusal[] = "-XX:+DisableAttachMechanism";
    struct task_status status;

    return !task_status_read(pid, &status) && (status.caught_signals >> (SIGQUIT - 1) & 1) &&
           !mentions(pid, "cmdline", refusal) && !mentions(pid, "environ", refusal);
}

static int start_listener(const struct jit_process *process, int directory)
{
    uint64_t deadline = monotonic_ns() + LISTEN_PATIENCE;
    char name[32];

    if (!may_be_signalled(process->pid))
        return -ENOTSUP;
    snprintf(name, sizeof(name), ".attach_pid%d", process->inner_pid);

    int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_code(errno);
    /* Root may be nobody in the JVM's user namespace. */
    int result =
        fchown(fd, process->owner, (gid_t)-1) || kill(process->pid, SIGQUIT) ? -EPERM : -ETIMEDOUT;
    close(fd);
    while (result == -ETIMEDOUT && monotonic_ns() < deadline && jit_process_is_alive(process)) {
        usleep(LISTEN_POLL_MICROSECONDS);
        fd = connect_to(process, directory);
        result = fd >= 0 ? fd : result;
    }
    unlinkat(directory, name, 0);
    return result;
}

static const char *send_command(int fd)
{
    /* The protocol's version, the operation, and its three arguments. */
    static const char command[] = "1\0jcmd\0Compiler.perfmap\0\0";
    char status[2];

    if (send(fd, command, sizeof(command), MSG_NOSIGNAL) != sizeof(command) ||
        TEMP_FAILURE_RETRY(recv(fd, status, sizeof(status), MSG_WAITALL)) != sizeof(status))
        return "it did not answer";
    return memcmp(status, "0\n", 2) == 0 ? NULL : "it lacks that command, which came with JDK 16";
}

const char *jvm_ask_for_map(const struct jit_process *process)
{
    int root = file_foreign_root(process->pid);
    int directory = file_reach(root >= 0 ? root : AT_FDCWD, "/tmp", LINKS_FOLLOWED);

    if (root >= 0)
        close(root);
    if (directory < 0)
        return "it has no /tmp";

    int fd = connect_to(process, directory);
    if (fd == -ENOENT || fd == -ECONNREFUSED)
        fd = start_listener(process, directory);
    close(directory);
    if (fd == -ENOTSUP)
        return "it takes no commands, as with -XX:+DisableAttachMechanism";
    if (fd == -EACCES || fd == -EPERM)
        return "only its own user and root may ask it";
    if (fd < 0)
        return fd == -EROFS ? "its /tmp is read-only" : "it did not answer";

    const char *failure = send_command(fd);
    close(fd);
    return failure;
}
