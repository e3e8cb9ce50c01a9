/*
 * The profile as every output shows it: chosen events, filtered stacks, inlined calls expanded,
 * and functions merged by name and module name across inputs.
 *
 * A stack reads: root, [truncated] if it is, code from outermost to innermost, and for off-cpu
 * [blocked] or [preempted]. The root is the thread's name unless `by` says otherwise.
 */
#ifndef PMC_ANALYSIS_VIEW_H
#define PMC_ANALYSIS_VIEW_H

#include "profiler/analysis/hidden_frames.h"
#include "profiler/analysis/node_costs.h"
#include "profiler/analysis/sample_quality.h"
#include "profiler/model/profile.h"

/* With inlined calls expanded. Far above real use; it bounds what a crafted file can cost. */
#define VIEW_MAX_FRAMES 262144

/*
 * Inlined calls and threads multiply a recording's stacks. The tree may have this many nodes, or so
 * many for each stack node and tally of the profile if that is more.
 */
#define VIEW_MAX_NODES 4000000
#define VIEW_MAX_EXPANSION 16

/*
 * A table walks the whole tree and keeps a cost for each frame, once for each event with samples.
 * With more than a few such events, their number times the nodes and times the frames is limited.
 */
#define VIEW_FEW_EVENTS 32
#define VIEW_MAX_EVENT_NODES 1000000000
#define VIEW_MAX_EVENT_FRAMES 25000000

/* Of one event. pprof's values are signed. */
#define VIEW_MAX_WEIGHT ((uint64_t)INT64_MAX)

/* Not recorded but derived: a clock event and off-cpu together. */
#define WALL_CLOCK_EVENT "wall-clock"

/* The first three choose what a frame of code is; the others choose the root. */
enum grouping {
    BY_FUNCTION,
    BY_LINE,
    BY_MODULE,
    BY_THREAD, /* this and the next need a profile that keeps threads */
    BY_PROCESS,
    BY_CPU,  /* needs one that keeps CPUs */
    BY_COMM, /* the thread's name */
    GROUPING_COUNT,
};

extern const char *const grouping_names[GROUPING_COUNT];

/* A zeroed one shows every event, by function. */
struct view_options {
    const char *events;   /* names with commas between them; NULL for the default */
    bool one_event;       /* the default is the first event with samples, rather than all */
    bool with_wall_clock; /* "all" includes wall-clock, where the recording allows */
    enum grouping by;
    enum grouping within; /* a second key, one that chooses the root; BY_FUNCTION for none */
    bool splits_frames;   /* with `within`, code under each root is a frame of its own */
    bool sort_by_total;
    bool sets_idle_apart;
    bool count_samples; /* each sample weighs 1 */
    bool by_latency;    /* only for the heading: the profile was weighed so as it was read */
    bool no_inline;
    const struct stack_filter *stack_filter; /* or NULL */
};

struct view_row {
    uint32_t node;
    uint32_t tally; /* the profile's, for its thread, CPU, time bucket and addresses */
};

struct view_event {
    const char *name;
    const char *unit;  /* of its weights: "samples" with count_samples */
    uint32_t source;   /* the catalog's event */
    uint32_t off_cpu;  /* wall-clock's second source; else NO_ID */
    struct cost total; /* of its rows */
    struct cost idle;  /* set apart, and in no row */
    uint64_t lost;
    double coverage; /* negative when unknown */
    struct sample_quality quality;
    VEC(struct view_row) rows;
};

struct view {
    const struct profile *profile;
    const struct catalog *catalog;
    struct view_options options;
    struct call_tree tree; /* linked; shared by the events, so a node may cost one nothing */
    uint64_t max_nodes;    /* for that tree, and for any that an output derives */
    struct hidden_frames hidden;
    VEC(struct view_event) events;
    struct notices notices; /* all that the user must know: every output shows these */
};

/*
 * Borrows the profile, whose catalog's names must be final. Fails with -ENOENT, and says what
 * there is, for an unknown event and for filters that leave nothing; with -E2BIG past a limit.
 */
int view_new(const struct profile *profile, const struct view_options *options, struct view **view,
             struct error *error);
void view_free(struct view *view);

/* Whether the recording has both events that wall-clock needs. */
bool has_wall_clock(const struct catalog *catalog);

/* Whether the view shows this event of the catalog, alone or as part of wall-clock. */
bool view_shows_source(const struct view *view, uint32_t source);

/* True for off-cpu and wall-clock. */
bool view_event_has_waits(const struct view *view, const struct view_event *event);

struct cost view_row_cost(const struct view *view, const struct view_row *row);

/* Whether every frame of its stack was left out, so that it has only [hidden]. */
bool view_row_is_hidden(const struct view *view, const struct view_row *row);

/*
 * For outputs that need addresses: steps through the frames that the view shows of a location,
 * innermost first. `position` starts at 0, and afterwards is below the location's number of source
 * frames if this one was inlined.
 */
bool view_next_frame(const struct view *view, const struct location *location, uint32_t *position,
                     struct source_frame *frame);

/* The part of a frame's own cost that was spent off the CPU. */
struct wait_cost {
    struct cost blocked, preempted;
};

/* The event's rows. */
struct node_costs view_node_costs(const struct view *view, const struct view_event *event);

/* These return an array by frame, for the caller to free; NULL without memory. */
struct tree_cost *view_frame_costs(const struct view *view, const struct view_event *event);
struct wait_cost *view_wait_costs(const struct view *view, const struct view_event *event);

/* What the hot-function table lists: code, or roots where `by` chooses those. */
static inline enum frame_role view_listed_role(const struct view *view)
{
    return view->options.by >= BY_THREAD ? ROLE_ROOT : ROLE_CODE;
}

struct hot_entry {
    uint32_t frame;
    struct tree_cost cost;
};

typedef VEC(struct hot_entry) hot_table;

/* Fails with -E2BIG where a table for each event would be past a limit. */
int view_check_tables(const struct view *view, struct error *error);

/* Fills an empty table, the largest own or total weight first. Returns 0 or -ENOMEM. */
int view_hot_table(const struct view *view, const struct view_event *event, hot_table *table);

/* For a message: appends the first few names of that table, for the first event with samples. */
void view_list_hottest(const struct view *view, struct buffer *list);

#endif
