#include <strings.h>

#include "profiler/output/output.h"

const struct output_format output_formats[] = {
    {"text", ".txt .text ", write_text, .every_event = true, .prints_notices = true},
    {"tree", ".tree ", write_tree, .prints_notices = true},
    {"folded", ".folded .collapsed ", write_folded, .every_event = false},
    {"svg", ".svg ", write_svg, .every_event = false},
    {"html", ".html .htm ", write_html, .every_event = true, .with_wall_clock = true,
     .needs_threads = true, .time_buckets = 512},
    {"pprof", ".pprof .pb.gz .pprof.gz .pb ", write_pprof, .every_event = true, .is_binary = true,
     .needs_threads = true, .has_addresses = true},
    {"json", ".json ", write_json, .every_event = true},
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
