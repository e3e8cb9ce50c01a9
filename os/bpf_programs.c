#include "os/bpf_programs.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_FUNCTIONS 256 /* in one program: the kernel's limit */

/* A function takes the place of an unloaded one with the same start. */
static int add_function(struct bpf_programs *programs, struct bpf_function function)
{
    size_t at = vec_count_up_to(&programs->functions, start, function.start);

    if (at && programs->functions.items[at - 1].start == function.start) {
        at--;
    } else {
        if (vec_push(&programs->functions, function))
            return -ENOMEM;
        memmove(programs->functions.items + at + 1, programs->functions.items + at,
                (programs->functions.count - 1 - at) * sizeof(function));
    }
    programs->functions.items[at] = function;
    return 0;
}

static int add_program(struct bpf_programs *programs, uint32_t id)
{
    uint64_t starts[MAX_FUNCTIONS] = {0};
    uint32_t sizes[MAX_FUNCTIONS] = {0};
    struct bpf_prog_info info = {.nr_jited_ksyms = MAX_FUNCTIONS,
                                 .nr_jited_func_lens = MAX_FUNCTIONS,
                                 .jited_ksyms = (uintptr_t)starts,
                                 .jited_func_lens = (uintptr_t)sizes};
    uint32_t by_id[3] = {id}; /* union bpf_attr's prog_id, next_id and open_flags */
    int fd = (int)syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, by_id, sizeof(by_id));
    union bpf_attr query = {.info = {(uint32_t)fd, sizeof(info), (uintptr_t)&info}};

    if (fd < 0)
        return 0;
    syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &query, sizeof(query.info));
    close(fd);
    for (size_t i = 0; i < MAX_FUNCTIONS && starts[i]; i++)
        if (add_function(programs, (struct bpf_function){starts[i], sizes[i]}))
            return -ENOMEM;
    return 0;
}

int bpf_programs_add_new(struct bpf_programs *programs)
{
    for (;;) {
        uint32_t ids[3] = {programs->newest_id}; /* start_id, next_id and open_flags */

        if (syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, ids, sizeof(ids)))
            return 0;
        programs->newest_id = ids[1];
        if (add_program(programs, ids[1]))
            return -ENOMEM;
    }
}

uint64_t bpf_code_size(const struct bpf_programs *programs, uint64_t start)
{
    size_t at = vec_count_up_to(&programs->functions, start, start);
    const struct bpf_function *function = at ? &programs->functions.items[at - 1] : NULL;

    return function && function->start == start ? function->size : 0;
}
