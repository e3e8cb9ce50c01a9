#include "profiler/continuous/control.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal/buffer.h"
#include "internal/clock.h"

#define LAST_ANSWER_PATIENCE NS_PER_SECOND

static const char *const verbs[] = {
    [CONTROL_ENABLE] = "enable", [CONTROL_DISABLE] = "disable", [CONTROL_SNAPSHOT] = "snapshot",
    [CONTROL_STOP] = "stop",     [CONTROL_PING] = "ping",
};

struct control_end {
    int fd;
    char *made_path; /* of a FIFO that we made */
};

struct control {
    struct control_end commands, answers;
    bool has_ended; /* a descriptor's writers are gone */
    char input[CONTROL_MAX_LINE];
    size_t input_at, input_size;
    char line[CONTROL_MAX_LINE];
    size_t length;
    bool is_too_long;
    struct buffer queued;
    uint64_t answered_at;
};

/* With both ends open here, others may open and close theirs at will, and nothing hangs up. */
static int open_fifo(const char *path, struct control_end *end, struct error *error)
{
    struct stat status;

    if (mkfifo(path, 0600) == 0 && !(end->made_path = strdup(path))) {
        unlink(path);
        return error_no_memory(error);
    }

    int cause = errno;
    if (lstat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
        return error_set(error, EINVAL, "--control: %s is not a FIFO; remove it, or name another",
                         path);
    end->fd = open(path, O_RDWR | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (end->fd >= 0 && fstat(end->fd, &status) == 0 && S_ISFIFO(status.st_mode))
        return 0;
    cause = errno == ENOENT ? cause : errno;
    return error_set(error, cause,
                     "--control: cannot open %s: %s; name a FIFO that you may write to", path,
                     strerror(cause));
}

static int take_descriptor(const char *number, struct control_end *end, struct error *error)
{
    char *rest;
    long fd = strtol(number, &rest, 10);

    end->fd = *rest || fd < 0 || fd > INT32_MAX ? -1 : fcntl((int)fd, F_DUPFD_CLOEXEC, 0);
    return end->fd < 0 ? error_set(error, EBADF,
                                   "--control: '%s' is not an open descriptor; open it in the "
                                   "shell, as with 3<>FIFO",
                                   number)
                       : 0;
}

static int open_ends(struct control *control, char *spec, struct error *error)
{
    bool is_fifo = strncmp(spec, "fifo:", strlen("fifo:")) == 0;
    char *second =
        is_fifo || strncmp(spec, "fd:", strlen("fd:")) == 0 ? strchr(spec, ':') + 1 : NULL;
    const char *first = strsep(&second, ",");

    if (!first || !first[0] || (second && (!second[0] || strcmp(first, second) == 0)))
        return error_set(error, EINVAL,
                         "--control takes fifo:CTL, or fifo:CTL,ACK with two different FIFOs");

    int result = (is_fifo ? open_fifo : take_descriptor)(first, &control->commands, error);
    if (result == 0 && second)
        result = (is_fifo ? open_fifo : take_descriptor)(second, &control->answers, error);
    return result;
}

int control_open(const char *spec, struct control **control, struct error *error)
{
    struct control *made = calloc(1, sizeof(*made));
    char *copy = strdup(spec);

    if (made)
        made->commands.fd = made->answers.fd = -1;

    int result = made && copy ? open_ends(made, copy, error) : error_no_memory(error);
    free(copy);
    if (result < 0)
        control_close(made);
    else
        *control = made;
    return result;
}

static void close_end(struct control_end *end)
{
    if (end->made_path)
        unlink(end->made_path);
    if (end->fd >= 0)
        close(end->fd);
    free(end->made_path);
}

void control_close(struct control *control)
{
    int unread;

    if (!control)
        return;
    while (control->answered_at && monotonic_ns() < control->answered_at + LAST_ANSWER_PATIENCE &&
           ioctl(control->answers.fd, FIONREAD, &unread) == 0 && unread)
        poll(NULL, 0, 5);
    close_end(&control->commands);
    close_end(&control->answers);
    buffer_free(&control->queued);
    free(control);
}

int control_fd(const struct control *control)
{
    return control->has_ended ? -1 : control->commands.fd;
}

/* An inherited descriptor may block, and its flags are shared with others, so it is polled. */
static bool is_ready(int fd, short events)
{
    return poll(&(struct pollfd){.fd = fd, .events = events}, 1, 0) > 0;
}

static bool has_input(struct control *control)
{
    if (control->input_at == control->input_size && is_ready(control_fd(control), POLLIN)) {
        ssize_t size = read(control->commands.fd, control->input, sizeof(control->input));

        control->has_ended = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
        control->input_at = 0;
        control->input_size = size > 0 ? (size_t)size : 0;
    }
    return control->input_at < control->input_size;
}

static struct control_command parse(char *line, size_t length)
{
    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    line[length] = 0;
    line += strspn(line, " \t");
    for (size_t verb = 0; verb < ARRAY_COUNT(verbs); verb++)
        if (strcmp(line, verbs[verb]) == 0)
            return (struct control_command){(enum control_verb)verb, line};

    size_t gap = strncmp(line, "mark", strlen("mark")) ? 0 : strspn(line + strlen("mark"), " \t");
    return gap ? (struct control_command){CONTROL_MARK, line + strlen("mark") + gap}
               : (struct control_command){CONTROL_UNKNOWN, line};
}

bool control_next(struct control *control, struct control_command *command)
{
    while (has_input(control)) {
        char byte = control->input[control->input_at++];

        if (byte && byte != '\n') {
            control->is_too_long |= control->length == sizeof(control->line) - 1;
            if (!control->is_too_long)
                control->line[control->length++] = byte;
            continue;
        }
        *command = parse(control->line, control->length);
        if (control->is_too_long)
            command->verb = CONTROL_TOO_LONG;
        control->length = 0;
        control->is_too_long = false;
        if (command->text[0] || command->verb == CONTROL_TOO_LONG)
            return true;
    }

    /* perf takes a one-word command without its newline. A mark's text may still be coming. */
    control->line[control->length] = 0;
    for (size_t verb = 0; verb < ARRAY_COUNT(verbs); verb++) {
        if (strcmp(control->line, verbs[verb]) == 0) {
            *command = (struct control_command){(enum control_verb)verb, verbs[verb]};
            control->length = 0;
            return true;
        }
    }
    return false;
}

void control_answer(struct control *control, bool is_done)
{
    if (control->answers.fd >= 0)
        buffer_append_text(&control->queued, is_done ? "ack\n" : "error\n");
}

void control_send_answers(struct control *control)
{
    struct buffer *queued = &control->queued;

    /* A line at a time, so that a full pipe never holds half of one. */
    for (size_t at = 0; at < queued->size && is_ready(control->answers.fd, POLLOUT);) {
        const uint8_t *line = queued->bytes + at;
        size_t size = (size_t)((const uint8_t *)memchr(line, '\n', queued->size - at) - line) + 1;

        if (write(control->answers.fd, line, size) < 0)
            break;
        at += size;
        control->answered_at = monotonic_ns();
    }
    buffer_free(queued);
}
