/* How a resolver is set up. */
#ifndef PMC_RESOLVE_RESOLVER_OPTIONS_H
#define PMC_RESOLVE_RESOLVER_OPTIONS_H

#include "profiler/resolve/python/reader.h"
#include "symbolize/module.h"

struct resolver_options {
    enum arch kernel_arch;
    struct module_search search;
    uint64_t start_time;    /* what sample times count from; 0 for the first sample's time */
    bool sees_every_switch; /* so a known thread that never ran was waiting all along */
    bool leaves_out_cpus;   /* so a thread may run where no record tells of it */
    size_t max_stack_nodes; /* start a new stack epoch beyond this; 0 for never */
    struct python_readers python_readers; /* borrowed; none for native frames only */
};

#endif
