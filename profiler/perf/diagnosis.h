/*
 * Turns a failed open or mmap into its cause and its remedy. One errno has many causes, so this
 * reads the machine's settings and tries simpler requests until it finds what makes the difference.
 * Each function returns a negative errno.
 */
#ifndef PMC_PERF_DIAGNOSIS_H
#define PMC_PERF_DIAGNOSIS_H

#include "profiler/event/event.h"
#include "profiler/perf/syscalls.h"

/* The errno of an event that counts but cannot interrupt. The caller adds its own remedy. */
#define NO_INTERRUPT ENOSR

struct open_request {
    struct perf_event_attr attr;
    int32_t tid; /* 0 for the caller, -1 for a whole CPU */
    int cpu;
    int group_fd;
};

static inline int open_request(const struct open_request *request)
{
    return perf_syscalls->open(&request->attr, request->tid, request->cpu, request->group_fd);
}

/* Opens and closes. Returns 0 or a negative errno. */
static inline int try_request(const struct open_request *request)
{
    int fd = open_request(request);

    if (fd >= 0)
        perf_syscalls->close(fd);
    return fd < 0 ? fd : 0;
}

/* A problem that more privilege would mend. */
static inline bool is_denial(int problem)
{
    return problem == -EACCES || problem == -EPERM;
}

int paranoid_level(void);

int diagnose_open(const struct open_request *request, int failure, struct error *error);
int diagnose_map(int failure, size_t bytes, struct error *error);

/* `need` is the start of a sentence, such as "kernel mode needs". */
int diagnose_privilege(const char *need, int level, struct error *error);

#endif
