#include "profiler/analysis/idle.h"

/* The kernel functions through which interrupts and their deferred work are entered. */
static bool enters_an_interrupt(const char *name)
{
    static const char *const prefixes[] = {
        "asm_common_interrupt", "asm_sysvec_",  "common_interrupt", "do_IRQ",
        "apic_timer_interrupt", "__irq_svc",    "el1_irq",          "el1h_64_irq",
        "gic_handle_irq",       "__do_softirq", "handle_softirqs",
    };

    for (size_t i = 0; i < ARRAY_COUNT(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

bool sample_is_idle(const struct catalog *catalog, const struct sample *sample)
{
    const struct thread_info *thread = &catalog->threads.items[sample->thread];

    if (thread->tid != 0 || catalog->events.items[sample->event].is_off_cpu)
        return false;
    for (uint32_t id = sample->stack; id != NO_ID; id = catalog->stacks.items[id].parent) {
        const struct location *at = &catalog->locations.items[catalog->stacks.items[id].location];

        /* Seen from a pid namespace, tasks outside it have id 0 too, but they have user frames. */
        if (catalog->modules.items[at->module].kind != MODULE_KERNEL ||
            enters_an_interrupt(catalog_function_name(catalog, at->function)))
            return false;
    }
    return true;
}
