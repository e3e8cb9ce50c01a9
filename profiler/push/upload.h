/* A recording on its way to the store, one event at a time. */
#ifndef PMC_PUSH_UPLOAD_H
#define PMC_PUSH_UPLOAD_H

#include "profiler/push/labels.h"
#include "profiler/push/store.h"

struct upload {
    struct catalog *catalog;
    struct profile *profile;
    struct view *view;
    struct buffer name;
};

/* Reads a finished recording, ours or perf's. Close the upload either way. */
int upload_open(struct upload *upload, const char *path, const struct labels *labels,
                struct error *error);
void upload_close(struct upload *upload);

/*
 * Fails as store_send does. An event without samples is not sent. On success, `error` holds a
 * warning if stacks had to be shortened to fit, and is empty otherwise.
 */
int upload_send(struct upload *upload, size_t event, struct store *store, struct error *error);

/* How long to wait after this many failures in a row: twice as long each time, up to a minute. */
uint64_t upload_backoff(const struct store *store, unsigned failures);

#endif
