/* What the file that a process runs says about how it will take to being traced. */
#ifndef PMC_SOURCE_TIMER_PROGRAM_H
#define PMC_SOURCE_TIMER_PROGRAM_H

#include <stdbool.h>
#include <stdint.h>

struct program_traits {
    bool lost_privileges; /* it is setuid or the like, which the kernel ignored for our sake */
    bool checks_leaks;    /* LeakSanitizer traces its own process, and fails if it cannot */
    bool traces;          /* it may be a debugger, whose children we would be tracing already */
    bool reads_signals;   /* by sigwait or a signalfd, which would hand it our timer's too */
};

struct program_traits program_examine(int32_t pid);

#endif
