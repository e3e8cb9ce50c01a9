/* Event lists and CPU lists. Nothing is opened. */
#include "profiler/event/event.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup(size ? (const char *)data : "", size);
    struct event_list list = {0};
    struct error error = {""};
    struct cpus cpus;

    if (!text)
        return 0;
    if (cpus_parse(text, &cpus) && !cpus_format(&cpus).text[0])
        abort();
    if (event_list_parse(&list, text, &error) ? !error.message[0] : !list.events.count)
        abort();
    vec_for_each(event, &list.events) {
        if (event->problem ? !event->reason.message[0] : !event->parts.count)
            abort();
    }
    event_list_free(&list);
    free(text);
    return 0;
}
