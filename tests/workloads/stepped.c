/*
 * For x86. Single-steps main > traced > outer > inner > getppid, and works in the signal handler
 * after each of the program's own instructions, so that every one of them is sampled: prologues,
 * epilogues and the PLT's lazy binding.
 */
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>
#include <x86intrin.h>

#include "workload.h"

#ifdef __x86_64__
#define REG_PC REG_RIP
#else
#define REG_PC REG_EIP
#endif

#define TRAP_FLAG 0x100

extern const char __executable_start[], etext[];
static volatile sig_atomic_t stepping = 1;

KEEP static void on_step(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const char *pc = (const char *)registers[REG_PC];

    (void)number;
    (void)info;
    if (!stepping)
        registers[REG_EFL] &= ~TRAP_FLAG;
    else if (pc >= __executable_start && pc < etext)
        burn_ms(2);
}

KEEP static long inner(long a, long b)
{
    return getppid() * a + b;
}

KEEP static long outer(long a, long b)
{
    return inner(b, a) * a + b;
}

KEEP static void traced(void)
{
    __writeeflags(__readeflags() | TRAP_FLAG);
    outer(1, 2);
    stepping = 0;
}

int main(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    traced();
    return 0;
}
