#include "profiler/resolve/resolver_state.h"

#include <inttypes.h>

#include "profiler/resolve/process_lives.h"

static string_id name_of(struct catalog *catalog, const char *name, int32_t id)
{
    char fallback[16];

    if (name[0])
        return catalog_string(catalog, name);
    snprintf(fallback, sizeof(fallback), ":%" PRId32, id);
    return catalog_string(catalog, id == 0 ? "swapper" : fallback);
}

uint32_t resolver_enter_thread(struct resolver *resolver, struct sampled_thread *thread)
{
    if (thread->catalog_id == NO_ID) {
        struct thread_info info = {.pid = thread->process->pid, .tid = thread->tid};

        info.name = name_of(resolver->catalog, thread->name, info.tid);
        info.process_name = name_of(resolver->catalog, thread->process->name, info.pid);
        thread->catalog_id = catalog_thread(resolver->catalog, &info);
        thread->process->is_sampled = true;
        if (!thread->process->arguments && resolver->options.search.targets_are_live)
            process_read_arguments(thread->process);
    }
    return thread->catalog_id;
}
