/*
 * How far a series has been uploaded. Its files go in the order of their names, so one line in the
 * file OUT-pushed is all that a restart needs.
 */
#ifndef PMC_PUSH_BOOKMARK_H
#define PMC_PUSH_BOOKMARK_H

#include <stdbool.h>

#include "internal/error.h"

#define ALL_EVENTS 9999

struct bookmark {
    int fd;
    char stamp[24];  /* of the latest file that was begun; every earlier one is settled */
    unsigned events; /* how many of its events are settled, or ALL_EVENTS */
};

/* A new bookmark starts after `newest_stamp`: what was recorded without --push stays here. */
int bookmark_open(struct bookmark *bookmark, const char *series, const char *newest_stamp,
                  struct error *error);

/* Locks and reads the bookmark. False while another uploader has it. */
bool bookmark_acquire(struct bookmark *bookmark);

/* Overwrites the line in place, which works on a full disk too. */
int bookmark_move(struct bookmark *bookmark, const char *stamp, unsigned events,
                  struct error *error);

void bookmark_close(struct bookmark *bookmark);

#endif
