/*
 * `record --push`. A process of its own reads the finished files and talks to the store, so
 * nothing that the store does can delay sampling. The files on disk are its only queue.
 */
#ifndef PMC_CLI_UPLOADER_H
#define PMC_CLI_UPLOADER_H

#include "profiler/cli/push/push_options.h"

/* A zeroed one has not been started, and ignores every call. */
struct uploader {
    int32_t pid;
    int socket;
    bool has_died;
};

/*
 * Forks, so call it before any thread or target exists. It returns once the options have proved
 * usable. `output` is one recording, or with `is_series` what the files are named after.
 */
int uploader_start(struct uploader *uploader, const struct push_options *options,
                   const char *output, bool is_series, struct error *error);

/* Says that another file is finished. It never blocks. */
void uploader_wake(struct uploader *uploader);

/* Allows a last try at what waits, for ten seconds or until a further signal. */
void uploader_finish(struct uploader *uploader);

#endif
