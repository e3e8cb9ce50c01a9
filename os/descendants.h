/* The processes below a running one, as /proc lists them. */
#ifndef PMC_OS_DESCENDANTS_H
#define PMC_OS_DESCENDANTS_H

#include <stddef.h>
#include <stdint.h>

#define DESCENDANTS_MAX 1024

/* The process itself comes first, and each parent before its children. Any beyond are left out. */
struct descendants {
    int32_t pids[DESCENDANTS_MAX];
    size_t count;
};

void descendants_list(int32_t pid, struct descendants *descendants);

/* Nanoseconds, in whole clock ticks, with those of the children it has reaped. 0 if it is gone. */
uint64_t process_cpu_time(int32_t pid);

#endif
