/*
 * Everything that samples refer to: events, modules, functions, locations, stacks and threads.
 * The tables only grow, and an id is a position in one. Read the fields freely; add through the
 * functions, which return the id, or NO_ID when memory runs out.
 *
 * Strings hold whatever bytes the profiled program chose. Outputs must escape them.
 */
#ifndef PMC_MODEL_CATALOG_H
#define PMC_MODEL_CATALOG_H

#include <stdbool.h>

#include "internal/hash.h"
#include "internal/terms.h"
#include "internal/vec.h"
#include "notice/notices.h"

/* String 0 is always "". */
typedef uint32_t string_id;

/* Keys: "command", "host", "cpu", "cpus", "kernel", "arch", "started", "recorder", "filtered". */
struct fact {
    string_id key;
    string_id value;
};

/* What happened to an event besides its samples. Merged recordings add these up. */
struct event_totals {
    uint64_t lost;      /* samples that the kernel or the recorder had no room for */
    uint64_t throttled; /* times the kernel paused sampling */
    uint64_t counted;   /* the counter's own total, in the event's unit */
    struct counter_times times;
    bool has_counted;
};

struct event_info {
    string_id name;
    string_id unit;     /* of a period: "nanoseconds", "cycles", "faults", "events", ... */
    uint64_t frequency; /* samples a second, or 0 with a fixed period */
    uint64_t period;
    bool user_only;  /* kernel mode was not sampled */
    bool is_off_cpu; /* a period is time spent waiting */
    struct event_totals totals;
};

/*
 * An event that takes turns on the PMU is sampled only during its turns. Reports multiply its
 * weights by this, which is 1 for any other event.
 */
double event_scale(const struct event_info *event);

struct module_info {
    string_id path;     /* as the target saw it */
    string_id name;     /* the file's base name, "[kernel]", "[vdso]", ... */
    string_id build_id; /* lower-case hex, or "" */
    string_id problem;  /* why its file could not be used, or "" */
    /* Where there is no build id: the size of its code << 32 | a CRC-32 of it. Else 0. */
    uint64_t code_checksum;
    enum module_kind kind;
    enum arch arch;
    bool has_file_offsets; /* its locations hold file offsets: the file was not at hand */
    bool has_symbols;      /* it or its debug file has a symbol table, so it is not stripped */
};

static inline bool is_same_module(const struct module_info *a, const struct module_info *b)
{
    return a->path == b->path && a->name == b->name && a->build_id == b->build_id &&
           a->problem == b->problem && a->code_checksum == b->code_checksum && a->kind == b->kind &&
           a->arch == b->arch && a->has_file_offsets == b->has_file_offsets &&
           a->has_symbols == b->has_symbols;
}

struct function {
    string_id name; /* demangled */
    uint32_t module;
    bool is_unnamed; /* no symbol names it: `name` is made up, as "module+0xSTART" is */
};

struct source_frame {
    uint32_t function;
    string_id file; /* "" when unknown */
    uint32_t line;  /* 0 when unknown */
};

/* One address. A caller's lies inside its call instruction. */
struct location {
    uint64_t address; /* the ELF address, without the Thumb bit */
    uint32_t module;
    uint32_t function; /* the function whose code holds it */
    /*
     * Its run in `source_frames`: the innermost inlined call first, `function` itself last.
     * Empty without debug information.
     */
    uint32_t first_source_frame;
    uint32_t source_frame_count;
};

/* Stacks share their callers. A parent always has a smaller id than its children. */
struct stack_node {
    uint32_t parent; /* NO_ID for the outermost frame */
    uint32_t location;
};

/* A thread under one name: renaming it, or exec, makes another entry. */
struct thread_info {
    int32_t pid;
    int32_t tid;
    string_id name;
    string_id process_name;
};

/* A process while it ran one program. Times are as a sample's. */
struct process_info {
    int32_t pid;
    string_id name;
    string_id arguments; /* quoted as for a shell; "" when unknown */
    uint64_t start, end; /* 0 when that lies outside the recording */
};

/* Recordings store these numbers. */
enum mark_kind {
    MARK_TEXT,  /* the user's */
    MARK_PAUSE, /* nothing is sampled from here until the next MARK_RESUME, or the end */
    MARK_RESUME,
    MARK_KIND_COUNT,
};

/* A moment of the recording. */
struct mark {
    uint64_t time; /* as a sample's */
    enum mark_kind kind;
    string_id text;
};

struct catalog {
    VEC(char *) strings;
    VEC(struct fact) facts;
    VEC(struct event_info) events;
    VEC(struct module_info) modules;
    VEC(struct function) functions;
    VEC(struct location) locations;
    VEC(struct source_frame) source_frames;
    VEC(struct stack_node) stacks;
    VEC(struct thread_info) threads;
    VEC(struct process_info) processes;
    VEC(struct mark) marks;          /* each input's in order of time */
    VEC(uint32_t) revised_locations; /* the log of catalog_revise_location, for the writer */
    struct notices notices;          /* fallbacks and damage: every report shows them */
    uint64_t duration;               /* nanoseconds */
    uint64_t paused;                 /* how much of that sampling was switched off for */
    uint32_t stack_epoch;            /* how often the stack table was emptied */
    bool will_be_merged;             /* so a reader need not look for equal stacks */
    bool incomplete;                 /* an input was cut, damaged or still being written */

    struct hash_index string_index, function_index, stack_index, thread_index;
};

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

/* These return the id of an equal entry when there is one. Strings are cut at NAME_MAX_BYTES. */
string_id catalog_string(struct catalog *catalog, const char *text);
uint32_t catalog_function(struct catalog *catalog, string_id name, uint32_t module);
uint32_t catalog_unnamed_function(struct catalog *catalog, string_id label, uint32_t module);
uint32_t catalog_stack(struct catalog *catalog, uint32_t parent, uint32_t location);
uint32_t catalog_thread(struct catalog *catalog, const struct thread_info *thread);

/* Events are equal when their names are, so that several inputs merge. Totals are added. */
uint32_t catalog_event(struct catalog *catalog, const struct event_info *event);

/* These always add an entry: two builds may share a path, and JIT code may reuse an address. */
uint32_t catalog_add_stack(struct catalog *catalog, uint32_t parent, uint32_t location);
uint32_t catalog_add_module(struct catalog *catalog, const struct module_info *module);
uint32_t catalog_add_location(struct catalog *catalog, uint32_t module, uint64_t address,
                              uint32_t function);

/*
 * Gives a location a better name, lines or inlined calls. `frames` is innermost first and not
 * empty; the last one's function becomes the location's. Returns 0 or -ENOMEM.
 */
int catalog_revise_location(struct catalog *catalog, uint32_t location,
                            const struct source_frame *frames, size_t count);

/* A key keeps its first value. Returns 0 or -ENOMEM. */
int catalog_add_fact(struct catalog *catalog, const char *key, const char *value);

/* The value, or "". */
const char *catalog_fact(const struct catalog *catalog, const char *key);

/* How the user would have the event sampled faster, or slower, such as "raise -F". */
const char *catalog_rate_advice(const struct catalog *catalog, const struct event_info *event,
                                bool is_faster);

/* Those give away where the kernel lies in memory, which it keeps from ordinary users. */
bool catalog_has_kernel_addresses(const struct catalog *catalog);

/* These two return 0 or -ENOMEM. */
int catalog_add_process(struct catalog *catalog, const struct process_info *process);
int catalog_add_mark(struct catalog *catalog, uint64_t time, enum mark_kind kind, const char *text);

/* The length of the pauses before `end`, by the marks from position `first` on. */
uint64_t catalog_paused_time(const struct catalog *catalog, size_t first, uint64_t end);

/* What every rate is taken over. */
static inline uint64_t catalog_sampled_time(const struct catalog *catalog)
{
    return catalog->duration - catalog->paused;
}

/* Frees what finds equal stacks, which takes more room than they do. Later ones may repeat these.
 */
void catalog_forget_stack_index(struct catalog *catalog);

/* Empties the stack table to bound memory. The sink must have been flushed. */
void catalog_start_stack_epoch(struct catalog *catalog);

/* Valid for as long as the catalog. */
static inline const char *catalog_text(const struct catalog *catalog, string_id id)
{
    return catalog->strings.items[id];
}

static inline const char *catalog_function_name(const struct catalog *catalog, uint32_t function)
{
    return catalog_text(catalog, catalog->functions.items[function].name);
}

static inline bool catalog_is_unnamed(const struct catalog *catalog,
                                      const struct location *location)
{
    return catalog->functions.items[location->function].is_unnamed;
}

/* perf adds such an event to follow tasks and mappings. It never has samples. */
static inline bool catalog_event_only_tracks(const struct catalog *catalog, uint32_t event)
{
    return strncmp(catalog_text(catalog, catalog->events.items[event].name), "dummy", 5) == 0;
}

#endif
