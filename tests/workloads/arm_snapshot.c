/*
 * For 32-bit ARM. Stops in main > descend > descend > descend > trap, and writes what a sample
 * taken there would hold: r0 to r15, and then the stack.
 */
#include <signal.h>
#include <stddef.h>
#include <unistd.h>

#include "workload.h"

static char *stack_top;

static void write_snapshot(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
#ifdef __arm__
    const mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;
    const char *registers = (const char *)state + offsetof(mcontext_t, arm_r0);
    char *stack = (char *)state->arm_sp;

    _exit(write(STDOUT_FILENO, registers, 16 * sizeof(long)) < 0 ||
          write(STDOUT_FILENO, stack, (size_t)(stack_top - stack)) < 0);
#else
    (void)context;
    _exit(1);
#endif
}

KEEP static void trap(volatile char *nowhere)
{
    *nowhere = 1; // NOLINT(clang-analyzer-core.NullDereference): the fault is the point
}

KEEP static void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        trap(NULL);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    struct sigaction action = {.sa_sigaction = write_snapshot, .sa_flags = SA_SIGINFO};

    stack_top = (char *)&argv[argc];
    sigaction(SIGSEGV, &action, NULL);
    descend(3);
    return 1;
}
