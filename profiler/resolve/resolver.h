/*
 * The one pipeline from records to samples, for live sources and perf.data alike. It follows
 * processes and their mappings, unwinds and names each sample, and passes it to a sink.
 */
#ifndef PMC_RESOLVE_RESOLVER_H
#define PMC_RESOLVE_RESOLVER_H

#include "internal/progress.h"
#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"
#include "profiler/resolve/python/reader.h"
#include "profiler/resolve/resolver_options.h"
#include "ringbuf/record.h"
#include "symbolize/module.h"

struct resolver;

/* Borrows the catalog and the sink. NULL when memory runs out. */
struct resolver *resolver_new(struct catalog *catalog, struct sink *sink,
                              const struct resolver_options *options);
void resolver_free(struct resolver *resolver);

/*
 * Says which of the catalog's events the source's next event is; NO_ID for one that only tracks
 * tasks and mappings. Returns 0 or -ENOMEM.
 */
int resolver_add_event(struct resolver *resolver, uint32_t catalog_event);

/* For a start that is known only once sampling has begun. */
void resolver_set_start_time(struct resolver *resolver, uint64_t time);

/* A launched command is sampled from inside its exec, before the record of that. 0 or -ENOMEM. */
int resolver_expect_exec(struct resolver *resolver, int32_t pid);

/* Reads the kernel's symbols now, and not at the first kernel frame. Returns 0 or -ENOMEM. */
int resolver_load_kernel(struct resolver *resolver);

int resolver_handle(struct resolver *resolver, const struct record *record, struct error *error);

/* For live sources: passes on held samples whose time is up, and flushes the sink. */
int resolver_flush(struct resolver *resolver, uint64_t now, struct error *error);

/* Whether a later flush has samples to pass on even if no record comes. */
bool resolver_holds_samples(const struct resolver *resolver);

/* Whether any stack so far went past its copy in a function that keeps a frame pointer. */
bool resolver_has_wanted_chain(const struct resolver *resolver);

/*
 * Notes a moment that lies after every record so far. During a pause, samples are ignored and no
 * thread counts as waiting.
 */
int resolver_mark(struct resolver *resolver, uint64_t time, enum mark_kind kind, const char *text,
                  struct error *error);

/*
 * Ends the recording at `end_time` (0 for the last record's time). It passes on the waits that are
 * open as far as they have come, and flushes the sink.
 */
int resolver_seal(struct resolver *resolver, uint64_t end_time, struct error *error);

/* After resolver_seal: completes the names as namer_finish does. */
int resolver_name(struct resolver *resolver, bool with_lines, struct progress *progress,
                  struct error *error);

/*
 * After resolver_seal: starts another recording where that one ended, in a catalog with the same
 * events, and lets go of what only earlier recordings needed. Returns 0 or -ENOMEM.
 */
int resolver_continue(struct resolver *resolver, struct catalog *catalog, struct sink *sink);

#endif
