/*
 * A notice is something the user must be told although the call succeeded. Code that meets such a
 * thing gives its kind, its subject and its figures. The sentence for each kind is written once,
 * in this folder, and no code reads a sentence back to learn what it is about.
 */
#ifndef PMC_NOTICE_NOTICES_H
#define PMC_NOTICE_NOTICES_H

#include "internal/buffer.h"

/* What later code needs to know of a notice. Recordings store these numbers: only add to them. */
enum notice_topic {
    TOPIC_GENERAL,
    TOPIC_MODULE_INCOMPLETE, /* the subject, a module's name, lacks some names or lines */
    TOPIC_MODULE_UNUSABLE,   /* a module's file could not be used at all */
    TOPIC_LINES_INTERRUPTED, /* the user stopped the reading of debug information */
    TOPIC_WORK_ELSEWHERE,    /* processes that were left out were busy */
    TOPIC_NEVER_MEASURED,    /* sampling was never switched on */
    TOPIC_MACHINE,           /* a limit of the machine: a report's heading gives only the subject */
    TOPIC_MINOR,             /* a count too small for a warning: only JSON reports list it */
    TOPIC_STARVED,           /* the target hardly ran, though it was ready to */
    TOPIC_COUNT,
};

struct notice_kind {
    /*
     * The cause, then the remedy. {subject}, {detail}, {0}, {1} and {2} are filled in.
     * {0|wait is|waits are} gives the first words if that figure is 1, and else the second.
     */
    const char *wording;
    enum notice_topic topic;
};

/* What to add to a list. The strings are borrowed, and may be NULL. */
struct notice {
    const struct notice_kind *kind;
    const char *subject; /* a module, a file or an event */
    const char *detail;  /* a second name, or an error's message */
    uint64_t figures[3];
};

#define NOTICE(notice_kind, ...) (&(struct notice){.kind = &(notice_kind), __VA_ARGS__})

struct worded_notice {
    const struct notice_kind *kind; /* NULL when it came as text */
    enum notice_topic topic;
    char *subject; /* owned; NULL when it has none */
    char *text;    /* owned */
};

/* A zeroed list is empty. */
struct notices {
    VEC(struct worded_notice) list;
};

/* Each of these adds nothing where the list has that text already, and returns 0 or -ENOMEM. */
int notices_add(struct notices *notices, const struct notice *notice);
int notices_add_worded(struct notices *notices, const struct worded_notice *notice);
int notices_add_all(struct notices *notices, const struct notices *others);

/* For reports and commands, which word what they find themselves and store none of it. */
PRINTF_LIKE(2) int notices_add_text(struct notices *notices, const char *format, ...);

/* The same, from a buffer, which it frees. */
int notices_take_text(struct notices *notices, struct buffer *text);

bool notices_have(const struct notices *notices, const struct notice_kind *kind);

bool notices_have_topic(const struct notices *notices, enum notice_topic topic);

/* Removes the notices of a topic: those about `subject`, or with NULL all of them. */
void notices_withdraw(struct notices *notices, enum notice_topic topic, const char *subject);

void notices_free(struct notices *notices);

#endif
