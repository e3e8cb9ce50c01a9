#include "profiler/resolve/waits.h"

void waits_note_running(struct waits *waits, struct task *task)
{
    waits->broken += task->wait_state == WAIT_OPEN;
    task->wait_state = WAIT_NONE;
}

/* Every wait ends in the scheduler. Its caller tells a sleep from a lock or a read. */
static uint32_t without_scheduler(const struct catalog *catalog, uint32_t stack)
{
    for (;;) {
        const struct stack_node *node = &catalog->stacks.items[stack];
        const struct location *location = &catalog->locations.items[node->location];
        const char *name = catalog_text(catalog, catalog->functions.items[location->function].name);

        if (node->parent == NO_ID ||
            catalog->modules.items[location->module].kind != MODULE_KERNEL ||
            !strstr(name, "schedule"))
            return stack;
        stack = node->parent;
    }
}

void waits_open(struct waits *waits, struct task *task, const struct sample *sample)
{
    waits_note_running(waits, task);
    /* The idle task's waits are everyone else's work, and an exited thread never returns. */
    if (task->tid <= 0 || task->exited)
        return;
    task->wait = *sample;
    task->wait.stack = without_scheduler(waits->catalog, sample->stack);
    task->wait_state = WAIT_OPEN;
}

static uint32_t earlier_wait_stack(struct waits *waits)
{
    struct catalog *catalog = waits->catalog;

    if (waits->earlier_location == NO_ID) {
        struct module_info unknown = {.name = catalog_string(catalog, "[unknown]")};
        string_id name = catalog_string(catalog, "[waiting since before the recording]");
        uint32_t module = catalog_add_module(catalog, &unknown);

        if (module == NO_ID)
            return NO_ID;
        waits->earlier_location =
            catalog_add_location(catalog, module, 0, catalog_function(catalog, name, module));
    }
    return waits->earlier_location == NO_ID
               ? NO_ID
               : catalog_stack(catalog, NO_ID, waits->earlier_location);
}

int waits_close(struct waits *waits, struct task *task, uint32_t thread, uint64_t time,
                struct error *error)
{
    enum wait_state state = task->wait_state;

    task->wait_state = WAIT_NONE;
    if (state == WAIT_NONE || waits->event == NO_ID || task->tid <= 0)
        return 0;
    if (state == WAIT_UNKNOWN) {
        task->wait = (struct sample){
            .event = waits->event,
            .stack = earlier_wait_stack(waits),
            .thread = thread,
            .cpu = -1,
            .end = STACK_NO_USER_STATE,
        };
        if (task->wait.stack == NO_ID || thread == NO_ID)
            return error_no_memory(error);
    }
    if (time <= task->wait.time)
        return 0;
    task->wait.period = time - task->wait.time;
    return waits->sink->add_sample(waits->sink, &task->wait, error);
}

static bool is_waiting(const struct task *task)
{
    return task && task->wait_state == WAIT_OPEN;
}

int waits_start_stack_epoch(struct waits *waits, struct tasks *tasks)
{
    struct catalog *catalog = waits->catalog;
    VEC(uint32_t) saved = {0}; /* for each open wait: NO_ID, then its locations, innermost first */
    int result = 0;

    vec_for_each(slot, &tasks->slots) {
        if (!is_waiting(*slot))
            continue;
        result |= vec_push(&saved, NO_ID);
        for (uint32_t node = (*slot)->wait.stack; node != NO_ID;
             node = catalog->stacks.items[node].parent)
            result |= vec_push(&saved, catalog->stacks.items[node].location);
    }
    if (result == 0)
        catalog_start_stack_epoch(catalog);

    for (size_t slot = tasks->slots.count; result == 0 && saved.count && slot--;) {
        struct task *task = tasks->slots.items[slot];

        if (!is_waiting(task))
            continue;
        task->wait.stack = NO_ID;
        for (uint32_t location; result == 0 && (location = saved.items[--saved.count]) != NO_ID;) {
            task->wait.stack = catalog_stack(catalog, task->wait.stack, location);
            result = task->wait.stack == NO_ID ? -ENOMEM : 0;
        }
    }
    vec_free(&saved);
    return result;
}
