/*
 * usage: arm_chain. Runs the chain of arm_link.c from main, from a thread and from each kind of
 * signal handler, and then calls a helper in the kernel's vector page.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define ROUNDS 10000

int link0_enter(int value);

static volatile int sink;

KEEP int last_enter(int value)
{
    return value + 1;
}

KEEP static void run_chain(void)
{
    for (int round = 0; round < ROUNDS; round++)
        sink = link0_enter(round);
}

/* Never returns, so only its prologue can describe its frame. */
KEEP __attribute__((noreturn)) static void *in_thread(void *argument)
{
    for (int done = 0;; done++) {
        run_chain();
        if (done)
            syscall(SYS_exit, argument);
    }
}

KEEP static void on_signal(int number)
{
    (void)number;
    run_chain();
    NO_TAIL_CALL();
}

/* A system call made in place is interrupted in this very function, which has no frame to spare. */
#define DEFINE_SIGNALLER(name)                                          \
    KEEP static void name(int pid)                                      \
    {                                                                   \
        __asm__ volatile("mov r0, %0\n mov r1, %1\n mov r7, %2\n svc 0" \
                         :                                              \
                         : "r"(pid), "i"(SIGUSR1), "i"(SYS_kill)        \
                         : "r0", "r1", "r7", "memory");                 \
    }

DEFINE_SIGNALLER(signal_by_libc)
DEFINE_SIGNALLER(siginfo_by_libc)
DEFINE_SIGNALLER(signal_by_sigpage)
DEFINE_SIGNALLER(siginfo_by_sigpage)

static void handle_through_libc(int flags)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, NULL);
}

/* With no restorer, the handler returns to the kernel's own page. */
static void handle_through_sigpage(unsigned long flags)
{
    struct {
        void (*handler)(int);
        unsigned long flags;
        void (*restorer)(void);
        uint64_t mask;
    } __attribute__((packed)) action = {.handler = on_signal, .flags = flags};

    syscall(SYS_rt_sigaction, SIGUSR1, &action, NULL, sizeof(action.mask));
}

KEEP static void use_kernel_helper(void)
{
    int (*compare_and_swap)(int, int, volatile int *) =
        (int (*)(int, int, volatile int *))0xffff0fc0;

    for (int round = 0; round < 30 * ROUNDS; round++)
        compare_and_swap(sink, round, &sink);
}

int main(void)
{
    pthread_t thread;

    /* On one CPU and at a high rate, the recorder keeps up only if it goes first. */
    setpriority(PRIO_PROCESS, 0, 19);
    run_chain();
    handle_through_libc(0);
    signal_by_libc(getpid());
    handle_through_libc(SA_SIGINFO);
    siginfo_by_libc(getpid());
    handle_through_sigpage(0);
    signal_by_sigpage(getpid());
    handle_through_sigpage(SA_SIGINFO);
    siginfo_by_sigpage(getpid());
    if (pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL))
        return 1;
    use_kernel_helper();
    exit(0);
}
