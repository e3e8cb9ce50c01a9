/* The names under which Pyroscope files a profile: its service, its labels and its series. */
#ifndef PMC_PUSH_LABELS_H
#define PMC_PUSH_LABELS_H

#include "profiler/analysis/view.h"

/* The label that each sample carries, with the name of its process. */
#define PROCESS_LABEL "process"

/* Each is "KEY=VALUE", and borrowed. */
struct labels {
    VEC(const char *) list;
};

/* Refuses a label that the store would refuse or misread. */
int labels_add(struct labels *labels, const char *label, struct error *error);

/* Appends "SERVICE{KEY=VALUE,...}". The recording supplies a missing service_name and host. */
void labels_describe(const struct labels *labels, const struct view *view, struct buffer *text);

struct series_name {
    char text[256];
};

/* The pprof sample type for an event, which the store takes as the name of its series. */
struct series_name series_name_of(const struct view *view, size_t event);

#endif
