/* Commands on the control channel, arriving in two pieces. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "profiler/continuous/control.h"
#include "tests/fuzz/fuzz.h"

static void take_commands(struct control *control)
{
    struct control_command command;

    while (control_next(control, &command))
        if (command.verb > CONTROL_TOO_LONG || strlen(command.text) >= CONTROL_MAX_LINE ||
            strchr(command.text, '\n') || (command.verb == CONTROL_MARK && !command.text[0]))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct control *control;
    struct error error;
    char spec[32];
    int ends[2];

    if (pipe2(ends, O_NONBLOCK))
        abort();
    snprintf(spec, sizeof(spec), "fd:%d", ends[0]);
    if (control_open(spec, &control, &error))
        abort();
    if (write(ends[1], data, size / 2) >= 0)
        take_commands(control);
    if (write(ends[1], data + size / 2, size - size / 2) >= 0)
        take_commands(control);
    close(ends[1]);
    take_commands(control);
    control_close(control);
    close(ends[0]);
    return 0;
}
