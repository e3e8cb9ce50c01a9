/* The function to annotate, and the addresses at which its weight fell. */
#ifndef PMC_ANNOTATE_SUBJECT_H
#define PMC_ANNOTATE_SUBJECT_H

#include "profiler/analysis/view.h"

struct share {
    struct cost self;  /* its own code was running, or code inlined into it */
    struct cost total; /* that, or something it called */
};

static inline void share_add(struct share *sum, const struct share *more)
{
    cost_add(&sum->self, &more->self);
    cost_add(&sum->total, &more->total);
}

struct sampled_address {
    uint32_t location;
    struct share share;
};

/* A recursive stack counts at its innermost site, so the sites add up to the whole. */
struct subject {
    const struct catalog *catalog;
    uint32_t function;
    struct share share;
    VEC(struct sampled_address) sites; /* by address; never empty */
};

typedef VEC(struct subject) subject_list;

/*
 * Fills an empty list with the functions of that name in the view's first event, heaviest first.
 * Failing an exact name, it may lack its scope, parameters or clone suffix; failing that, it may be
 * any part of a single name. Fails with -ENOENT, and says what there is, when none has samples.
 */
int subjects_find(const struct view *view, const char *name, subject_list *subjects,
                  struct error *error);
void subjects_free(subject_list *subjects);

/* How many of a location's source frames, from the innermost, lie within the function. Or 0. */
uint32_t frames_within(const struct catalog *catalog, const struct location *location,
                       const char *function_name);

static inline const char *subject_name(const struct subject *subject)
{
    return catalog_function_name(subject->catalog, subject->function);
}

static inline const struct module_info *subject_module(const struct subject *subject)
{
    const struct catalog *catalog = subject->catalog;

    return &catalog->modules.items[catalog->functions.items[subject->function].module];
}

static inline const struct location *site_location(const struct subject *subject,
                                                   const struct sampled_address *site)
{
    return &subject->catalog->locations.items[site->location];
}

#endif
