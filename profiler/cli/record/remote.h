/* Steering a running `record` from outside: SIGUSR1, SIGUSR2 and the commands of --control. */
#ifndef PMC_CLI_REMOTE_H
#define PMC_CLI_REMOTE_H

#include "profiler/cli/record/destination.h"
#include "profiler/continuous/control.h"

/* A zeroed one has no channel. */
struct remote {
    struct control *control; /* owned, or NULL */
    unsigned toggles_seen, snapshots_seen;
    bool was_told_to_stop;
};

/* Call it once the command is forked, so that the command keeps the dispositions we were given. */
void remote_catch_signals(void);

/* Carries out what has arrived, and answers the commands that have taken effect. */
int remote_obey(struct remote *remote, struct capture *capture, struct destination *destination,
                struct error *error);

/* Once the last file is written: sends the answers that waited for it, and closes the channel. */
void remote_close(struct remote *remote);

#endif
