/* usage: frames CASE. Each case spends its time under a kind of frame that is hard to unwind. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "workload.h"

#define MILLISECONDS 100

KEEP static void work(void)
{
    burn_ms(MILLISECONDS);
}

static volatile sig_atomic_t handled;

KEEP static void handler(int number)
{
    (void)number;
    work();
    handled = 1;
}

/* The signal finds it with no frame of its own. */
KEEP static void interrupted(void)
{
    while (!handled)
        continue;
}

KEEP static void signal_with(int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};

    sigaction(SIGVTALRM, &action, NULL);
    /* CPU time, so that it cannot expire before the loop begins. */
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
    interrupted();
    NO_TAIL_CALL();
}

KEEP static void run_signal(void)
{
    signal_with(0);
    NO_TAIL_CALL();
}

KEEP static void run_altstack(void)
{
    static char memory[1 << 16];

    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof(memory)}, NULL);
    signal_with(SA_ONSTACK);
    NO_TAIL_CALL();
}

KEEP __attribute__((noreturn)) static void never_returns(void)
{
    work();
    exit(0);
}

/* Its return address is the first byte after it. */
KEEP static void run_noreturn(void)
{
    never_returns();
}

KEEP static void run_vfork(void)
{
    // NOLINTBEGIN(clang-analyzer-*.vfork,clang-analyzer-*.Vfork): the child's stack is the point
    if (!vfork())
        never_returns();
    wait(NULL);
    REPEAT_FOR(MILLISECONDS) {
        if (!vfork())
            _exit(0);
        wait(NULL);
    }
    // NOLINTEND(clang-analyzer-*.vfork,clang-analyzer-*.Vfork)
}

/* It lingers now and then, since some cores never take an interrupt in so short a function. */
KEEP static long tiny(long value)
{
    for (int turns = value & 255 ? 0 : 1000; turns; turns--)
        __asm__ volatile("");
    return value + 1;
}

/* Nearly all of it saves and restores registers. */
KEEP static long saver(long a, long b, long c, long d)
{
    long e = tiny(a);

    return tiny(b) * a + (b ^ c) * d + e;
}

KEEP static void run_prologues(void)
{
    REPEAT_FOR(2 * MILLISECONDS)
        for (long i = 0; i < 100000; i++)
            saver(i, i, i, i);
}

KEEP static void run_vdso(void)
{
    struct timespec now;

    REPEAT_FOR(MILLISECONDS)
        for (long i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

KEEP static void aligned(size_t size)
{
    _Alignas(64) char fixed[64];
    char *variable = __builtin_alloca(size);

    work();
    __asm__ volatile("" : : "r"(fixed), "r"(variable) : "memory");
}

KEEP static void run_realigned(void)
{
    aligned(100);
    NO_TAIL_CALL();
}

KEEP static void *in_thread(void *works)
{
    if (works)
        work();
    return NULL;
}

KEEP static void run_threads(void)
{
    pthread_t thread;

    for (int i = 0; i < 1000; i++)
        if (!pthread_create(&thread, NULL, in_thread, i ? NULL : &thread))
            pthread_join(thread, NULL);
}

KEEP static void coroutine(void)
{
    work();
    NO_TAIL_CALL();
}

KEEP static void run_coroutine(void)
{
    static char memory[1 << 16];
    ucontext_t here, there;

    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = memory, .ss_size = sizeof(memory)};
    there.uc_link = &here;
    makecontext(&there, coroutine, 0);
    swapcontext(&here, &there);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"signal", run_signal},       {"altstack", run_altstack},   {"noreturn", run_noreturn},
        {"coroutine", run_coroutine}, {"vfork", run_vfork},         {"prologues", run_prologues},
        {"vdso", run_vdso},           {"realigned", run_realigned}, {"threads", run_threads}};

    for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(cases[0]); i++)
        if (!strcmp(argv[1], cases[i].name))
            cases[i].run();
    return 0;
}
