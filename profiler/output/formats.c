#include <strings.h>

#include "profiler/output/output.h"

/* An extension that ends in another comes before it. */
const struct output_format output_formats[] = {
    {"text", ".txt .text ", write_text, .every_event = true, .prints_notices = true,
     .lists_functions = true, .is_for_people = true, .check = view_check_tables},
    {"tree", ".tree ", write_tree, .prints_notices = true, .is_for_people = true},
    {"folded", ".folded .collapsed ", write_folded, .check = check_folded},
    {"svg", ".svg ", write_svg, .is_for_people = true},
    {"html", ".html .htm ", write_html, .every_event = true, .with_wall_clock = true,
     .needs_threads = true, .is_for_people = true, .time_buckets = 8192, .check = check_html},
    {"pprof", ".pprof .pb.gz .pprof.gz .pb ", write_pprof, .every_event = true, .is_binary = true,
     .needs_threads = true, .has_addresses = true, .check = check_pprof},
    {"firefox", ".firefox.json ", write_firefox, .needs_threads = true, .needs_samples = true,
     .check = check_firefox},
    {"speedscope", ".speedscope.json ", write_speedscope, .needs_threads = true,
     .needs_samples = true, .check = check_speedscope},
    {"json", ".json ", write_json, .every_event = true, .lists_functions = true,
     .check = view_check_tables},
    {"script", ".script ", write_script, .every_event = true, .needs_threads = true,
     .needs_samples = true, .has_addresses = true, .check = check_script},
    {"recording", ".pmcprof ", NULL, .every_event = true, .is_binary = true},
};

const size_t output_format_count = ARRAY_COUNT(output_formats);

const struct output_format *output_format_for_path(const char *path)
{
    size_t path_length = strlen(path);

    for (size_t i = 0; i < output_format_count; i++) {
        for (const char *at = output_formats[i].extensions; *at; at = strchr(at, ' ') + 1) {
            size_t length = strcspn(at, " ");

            if (length <= path_length && strncasecmp(path + path_length - length, at, length) == 0)
                return &output_formats[i];
        }
    }
    return NULL;
}
