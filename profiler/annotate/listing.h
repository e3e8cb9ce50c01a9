/* A function's source or instructions, each line with its share of the function's weight. */
#ifndef PMC_ANNOTATE_LISTING_H
#define PMC_ANNOTATE_LISTING_H

#include "profiler/annotate/sources.h"
#include "profiler/annotate/subject.h"
#include "symbolize/module_set.h"

/* It borrows everything. */
struct listing {
    FILE *out;
    bool color;
    bool follows_another;
    const struct view_event *event;
    const struct subject *subject;
    struct sources *sources;
    struct module_set *modules;
    struct notices *notices;

    struct module *module;
    uint64_t built; /* the latest that its source can have been written, as for sources_get */
};

/* Fails with -ENOENT, having written nothing, when there is nothing of that kind to show. */
int write_source_listing(struct listing *listing, struct error *error);
int write_code_listing(struct listing *listing, struct error *error);

/* What the two share. */

void listing_put_heading(const struct listing *listing);

/* Self, and Total if the function called anything: their titles, a share, or as much space. */
void listing_put_titles(const struct listing *listing);
void listing_put_share(const struct listing *listing, const struct share *share);
void listing_put_blank(const struct listing *listing);

/* Ends the line. Tabs become spaces, and a line of absurd length is cut. */
void listing_put_source(const struct listing *listing, const char *text);

/* As sources_get, and adds a notice if the file is too short to have the line. */
const struct source_file *listing_source(const struct listing *listing, const char *path,
                                         uint32_t line);

/* Sets `module` and `built`. -ENOENT, with why, if the file that was recorded is not at hand. */
int listing_open_binary(struct listing *listing, struct error *error);

#endif
