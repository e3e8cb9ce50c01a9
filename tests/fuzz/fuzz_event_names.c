/* Event lists and CPU lists. Nothing is opened. */
#include "os/procfs.h"
#include "profiler/event/event.h"
#include "tests/fuzz/fuzz.h"

static const struct procfs *real_procfs;

/* Every typo is compared with every name. Thousands of tracepoints would take all the time. */
static int list_a_few(const char *path, struct names *names)
{
    int result = real_procfs->list(path, names);

    while (strstr(path, "tracing") && names->list.count > 3)
        free(names->list.items[--names->list.count]);
    return result;
}

static void shrink_the_machine(void)
{
    static struct procfs small;

    if (real_procfs)
        return;
    real_procfs = procfs;
    small = *procfs;
    small.list = list_a_few;
    procfs = &small;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup(size ? (const char *)data : "", size);
    struct event_list list = {0};
    struct error error = {""};
    struct cpus cpus;

    shrink_the_machine();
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
