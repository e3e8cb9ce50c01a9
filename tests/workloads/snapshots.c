/*
 * For AArch64, where an emulator gives no perf events. Interrupts itself in main > outer >
 * [signal] > handler > qsort > compare > leaf, and each time writes what a sample would hold:
 * 33 registers, the size of the stack, and the stack.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "workload.h"

#define SNAPSHOTS 200

#ifdef __aarch64__
#define SAVED_REGISTERS(context) (context)->uc_mcontext.regs
__asm__(".text\nnop\n.type restorer, %function\nrestorer: mov x8, #139\nsvc #0\n.size restorer, 8");
#else
#define SAVED_REGISTERS(context) &(context)->uc_mcontext
#endif

void restorer(void);

static const char *stack_top;
static volatile sig_atomic_t taken;

static void take_snapshot(int number, siginfo_t *info, void *context)
{
    const uint64_t *registers = (const void *)SAVED_REGISTERS((ucontext_t *)context);
    uint64_t size = (uintptr_t)stack_top - registers[31];

    (void)number;
    (void)info;
    if (write(1, registers, 33 * sizeof(*registers)) < 0 || write(1, &size, sizeof(size)) < 0 ||
        write(1, (const void *)(uintptr_t)registers[31], size) < 0 || ++taken == SNAPSHOTS)
        _exit(taken != SNAPSHOTS);
}

KEEP static int leaf(int a, int b)
{
    spin(20);
    return a - b;
}

KEEP static int compare(const void *a, const void *b)
{
    return 2 * leaf(*(const int *)a, *(const int *)b);
}

KEEP static void handler(int number)
{
    int values[64] = {number};

    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (;;)
        qsort(values, 64, sizeof(*values), compare);
}

KEEP static void outer(void)
{
    kill(getpid(), SIGUSR1);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    /* The kernel's own form, to return through code in this file. */
    const uintptr_t action[] = {(uintptr_t)handler, 0x04000000, (uintptr_t)restorer, 0};

    stack_top = (const char *)argv;
    syscall(SYS_rt_sigaction, SIGUSR1, action, NULL, 8);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = take_snapshot, .sa_flags = SA_SIGINFO},
              NULL);
    outer();
    return argc;
}
