/* Marks and pauses wait here until the records from before them have been passed on. */
#ifndef PMC_CAPTURE_PENDING_MARKS_H
#define PMC_CAPTURE_PENDING_MARKS_H

#include "profiler/resolve/resolver.h"

struct pending_mark {
    uint64_t time;
    enum mark_kind kind;
    char *text; /* owned */
};

/* A zeroed one is empty. */
struct pending_marks {
    VEC(struct pending_mark) list; /* the oldest first */
    size_t entered;
};

/* Copies the text. Returns 0 or -ENOMEM. */
int pending_marks_add(struct pending_marks *marks, uint64_t time, enum mark_kind kind,
                      const char *text);

/* Gives the resolver those from before `time`. Returns how many, or a negative errno. */
int pending_marks_enter(struct pending_marks *marks, uint64_t time, struct resolver *resolver,
                        struct error *error);

void pending_marks_free(struct pending_marks *marks);

#endif
