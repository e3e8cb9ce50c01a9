/* The output formats. Each lives in a file of its own and has a line in formats.c. */
#ifndef PMC_OUTPUT_OUTPUT_H
#define PMC_OUTPUT_OUTPUT_H

#include "profiler/analysis/view.h"

#define DEFAULT_LIMIT 30

/* An implementation embeds this as its first member. */
struct source_reader {
    /* Sets `text`, valid until the next call, if the file has that line. Returns 0 or -ENOMEM. */
    int (*read_line)(struct source_reader *self, const char *path, uint32_t number,
                     const char **text);
};

struct output_options {
    unsigned columns; /* the widest line; at least 40 */
    bool color;
    size_t limit;                     /* the most functions that a table or tree shows; 0 for all */
    bool with_pids, with_time_of_day; /* for script */
    const char *verdict;              /* for a comparison: what its gate found, or NULL */
    struct source_reader *source;     /* for html; NULL leaves source out */
};

/* Returns 0 or -ENOMEM. A failed write is left in the stream's error flag. */
typedef int output_writer(FILE *out, const struct view *view, const struct output_options *options);

/* Fails with -E2BIG where the output would be past a limit. */
typedef int output_check(const struct view *view, struct error *error);

struct output_format {
    const char *name;
    const char *extensions; /* each with its dot, and a space after it */
    output_writer *write;   /* NULL for "recording", which copies samples and reads no view */
    bool every_event;       /* else it shows one */
    bool with_wall_clock;
    bool prints_notices; /* in plain sight, so that a terminal need not show them twice */
    bool is_binary;
    bool needs_threads;
    bool needs_samples; /* one by one, with their times */
    bool has_addresses;
    bool lists_functions; /* in a table that has room for a second key of --by */
    bool is_for_people;   /* so idle time is set apart; programs get every sample */
    uint32_t time_buckets;
    output_check *check; /* NULL if the output is always in proportion to the view */
};

/* The first is the default. */
extern const struct output_format output_formats[];
extern const size_t output_format_count;

/* The format that a file's extension stands for, or NULL. */
const struct output_format *output_format_for_path(const char *path);

output_writer write_text, write_tree, write_folded, write_svg, write_pprof, write_json, write_html;
output_writer write_script, write_firefox, write_speedscope;
output_check check_folded, check_pprof, check_html, check_script, check_firefox, check_speedscope;

#endif
