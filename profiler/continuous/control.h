/* perf's control channel: commands arrive as lines, and each is answered with a line. */
#ifndef PMC_CONTINUOUS_CONTROL_H
#define PMC_CONTINUOUS_CONTROL_H

#include <stdbool.h>

#include "internal/error.h"

#define CONTROL_MAX_LINE 4096 /* what a pipe takes in one piece, with the newline */

enum control_verb {
    CONTROL_ENABLE,
    CONTROL_DISABLE,
    CONTROL_SNAPSHOT,
    CONTROL_STOP,
    CONTROL_PING,
    CONTROL_MARK,
    CONTROL_UNKNOWN,
    CONTROL_TOO_LONG,
};

struct control_command {
    enum control_verb verb;
    const char *text; /* a mark's, or an unknown command; valid until the next call */
};

struct control;

/* `spec` is fifo:CTL[,ACK] or fd:CTL[,ACK]. A missing FIFO is made, and removed at the end. */
int control_open(const char *spec, struct control **control, struct error *error);

/* Waits for a moment if the last answer has not been read, since closing would discard it. */
void control_close(struct control *control);

/* Readable when a command may have come; -1 once none can. */
int control_fd(const struct control *control);

/* Never blocks. False when no whole command is waiting. */
bool control_next(struct control *control, struct control_command *command);

/* Queues the answer to the oldest command that has none. */
void control_answer(struct control *control, bool is_done);

/* Sends the queued answers. Those that nobody makes room for are dropped. */
void control_send_answers(struct control *control);

#endif
