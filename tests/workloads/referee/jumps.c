/*
 * usage: jumps longjmp|signals|alternate|fibers
 * Control that leaves a function without returning from it.
 */
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "../workload.h"

#define STACK_SIZE 65536

static volatile long sink;
static sigjmp_buf way_out;
static ucontext_t scheduler, fibers[2];

/* The inaccessible pages around it make each stack a mapping of its own. */
static stack_t new_stack(void)
{
    char *area = mmap(NULL, (size_t)3 * STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    mprotect(area + STACK_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE);
    return (stack_t){.ss_sp = area + STACK_SIZE, .ss_size = STACK_SIZE};
}

KEEP static void descend(int levels, void (*at_the_bottom)(void))
{
    if (levels)
        descend(levels - 1, at_the_bottom);
    else
        at_the_bottom();
    sink++;
}

KEEP static void jump_out(void)
{
    siglongjmp(way_out, 1);
}

KEEP static void fault(void)
{
    *(volatile int *)sink = 0;
}

KEEP static void raise_one(void)
{
    raise(SIGUSR1);
    sink += getppid();
}

KEEP static void on_signal(int number)
{
    if (number == SIGUSR1)
        raise(SIGUSR2);
    if (number == SIGSEGV)
        descend(1, jump_out);
    NO_TAIL_CALL();
}

KEEP static void escape_from(void (*at_the_bottom)(void))
{
    for (int round = 0; round < 20; round++) {
        sink = 0;
        if (!sigsetjmp(way_out, 1))
            descend(round % 4, at_the_bottom);
    }
}

KEEP static void take_signals(int flags)
{
    const int numbers[] = {SIGUSR1, SIGUSR2, SIGURG, SIGSEGV};
    stack_t alternate = new_stack();

    sigaltstack(&alternate, NULL);
    for (int i = 0; i < 4; i++)
        sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags},
                  NULL);
    for (int round = 0; round < 10; round++)
        descend(round % 3, raise_one);
    escape_from(fault);
}

#ifdef __GLIBC__
static int running;

KEEP static void yield(void)
{
    swapcontext(&fibers[running], &scheduler);
    sink++;
}

KEEP static void fiber(void)
{
    for (int round = 0; round < 10; round++)
        descend(round % 3 + running, yield);
}

KEEP static void run_fibers(void)
{
    for (int i = 0; i < 2; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = new_stack();
        fibers[i].uc_link = &scheduler;
        makecontext(&fibers[i], fiber, 0);
    }
    for (int turn = 0; turn < 22; turn++) {
        running = turn % 2;
        swapcontext(&scheduler, &fibers[running]);
    }
}
#endif

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";

    if (strcmp(what, "longjmp") == 0)
        escape_from(jump_out);
    else if (strcmp(what, "signals") == 0)
        take_signals(0);
    else if (strcmp(what, "alternate") == 0)
        take_signals(SA_ONSTACK);
#ifdef __GLIBC__
    else if (strcmp(what, "fibers") == 0)
        run_fibers();
#endif
    else
        return 2;
    return 0;
}
