/* Where the code of loaded BPF programs lies. /proc/kallsyms names them, but gives no sizes. */
#ifndef PMC_OS_BPF_PROGRAMS_H
#define PMC_OS_BPF_PROGRAMS_H

#include "internal/vec.h"

struct bpf_function {
    uint64_t start, size;
};

/* A zeroed one is empty. */
struct bpf_programs {
    VEC(struct bpf_function) functions; /* by start */
    uint32_t newest_id;
};

/* Adds those loaded since the last call; none without CAP_SYS_ADMIN. Returns 0 or -ENOMEM. */
int bpf_programs_add_new(struct bpf_programs *programs);

/* The size of the function that starts there, or 0. */
uint64_t bpf_code_size(const struct bpf_programs *programs, uint64_t start);

#endif
