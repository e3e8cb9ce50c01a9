/* The input is a timestamp, as --time takes it, and then a recording's facts about its start. */
#include "profiler/model/timestamp.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const keys[] = {"start_time", "zone", "started", "run", "run_time"};
    char *text = strndup((const char *)data, size), *rest = text;
    struct catalog *catalog = catalog_new();
    struct timestamp stamp;
    struct error error;
    uint64_t moment;

    if (!text || !catalog)
        abort();
    strsep(&rest, "\n");
    for (size_t i = 0; i < ARRAY_COUNT(keys) && rest; i++)
        catalog_add_fact(catalog, keys[i], strsep(&rest, "\n"));

    struct recording_clock clock = recording_clock_of(catalog);
    const char *end = timestamp_parse(text, &stamp);
    if (end && (end > text + strlen(text) || stamp.nanoseconds > 999999999))
        abort();
    if (end && timestamp_resolve(&stamp, &clock, 1, 0, &moment, &error) == 0)
        describe_moment(&clock, moment, 6);
    catalog_free(catalog);
    free(text);
    return 0;
}
