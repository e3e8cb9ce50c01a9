/* Runs the BPF program "early"; then, once told to on stdin, loads and runs two more in turn. */
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../workload.h"

#define LENGTH 200

static int load(const char *name)
{
    struct bpf_insn code[LENGTH] = {{.code = BPF_ALU | BPF_MOV | BPF_K}};
    union bpf_attr request = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                              .insn_cnt = LENGTH,
                              .insns = (uintptr_t)code,
                              .license = (uintptr_t) "MIT"};

    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU | BPF_MUL | BPF_K, .imm = name[0]};
    code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
    snprintf(request.prog_name, sizeof(request.prog_name), "%s", name);
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
}

ALWAYS_INLINE void run(int program)
{
    static char packet[64];
    union bpf_attr request = {.test = {.prog_fd = (uint32_t)program,
                                       .data_size_in = sizeof(packet),
                                       .data_in = (uintptr_t)packet,
                                       .repeat = 2000}};

    REPEAT_FOR(100)
        syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof(request));
}

KEEP static void run_early(int program)
{
    run(program);
}

KEEP static void run_late(int program)
{
    run(program);
}

KEEP static void run_next(int program)
{
    run(program);
}

int main(void)
{
    int early = load("early");

    if (early < 0)
        return 77;
    run_early(early);
    if (getchar() != EOF) {
        run_late(load("late"));
        run_next(load("next"));
    }
    getchar();
    return 0;
}
