/* Uploads a recording while the user waits, and says what went wrong. */
#ifndef PMC_CLI_PUSH_FILE_H
#define PMC_CLI_PUSH_FILE_H

#include "profiler/push/upload.h"

struct push_run {
    struct store *store;
    const struct labels *labels;
    const char *failure_prefix; /* for cli_message */
    size_t profiles_sent;
    bool has_failed;
};

/* Tries a busy store a few times. Returns false if there is no use in trying further files. */
bool push_file(struct push_run *run, const char *path);

void push_summarise(const struct push_run *run);

#endif
