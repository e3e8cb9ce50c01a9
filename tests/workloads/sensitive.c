/*
 * usage: sensitive ACT [MILLISECONDS]
 * Does things that a tracer could disturb, and prints what it noticed as NAME=COUNT.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static long milliseconds;
static char block[32 << 20];
static volatile sig_atomic_t handled[NSIG];
static long rounds, interrupted, cut_short, foreign;

KEEP static void compute(long time)
{
    burn_ms(time);
}

static void *compute_thread(void *unused)
{
    compute(milliseconds);
    return unused;
}

static void run_thread(void *(*body)(void *))
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, body, NULL) || pthread_join(thread, NULL))
        abort();
}

static void check(long result, long expected)
{
    interrupted += result < 0 && errno == EINTR;
    cut_short += result >= 0 && result < expected;
}

static void *drain(void *fd)
{
    static char room[1 << 16];
    sigset_t child;

    /* No tracer can repair a call whose signal another thread takes: the woken one never stops. */
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, NULL);
    while (read(*(int *)fd, room, sizeof(room)) > 0)
        spin(2000);
    return NULL;
}

static void fork_brief_child(void)
{
    if (fork() == 0) {
        usleep(300);
        _exit(0);
    }
}

/* The calls that a stop would make fail or cut short, with ignored signals arriving meanwhile. */
static void blocking_calls(void)
{
    struct timeval timeout = {.tv_usec = 200};
    int poller = epoll_create1(0), zero = open("/dev/zero", O_RDONLY), ends[2], sockets[2];
    struct epoll_event event;
    pthread_t reader;
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    if (pipe(ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) ||
        setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) ||
        pthread_create(&reader, NULL, drain, &ends[0]))
        abort();
    REPEAT_FOR(milliseconds) {
        spin(200000);
        check(write(ends[1], block, 1 << 18), 1 << 18);
        check(read(zero, block, 1 << 20), 1 << 20);
        if (rounds++ % 8)
            continue;
        fork_brief_child();
        check(epoll_wait(poller, &event, 1, 2), 0);
        check(read(sockets[0], block, 1), 0);
        check(sigtimedwait(&set, NULL, &(struct timespec){.tv_nsec = 200000}), 0);
        wait(NULL);
    }
}

/* Ignored signals come faster than the timeout, and must not keep it from ever expiring. */
static void timeout_under_signals(void)
{
    struct epoll_event event;
    pid_t parent = getpid(), child = fork();

    while (child == 0 && kill(parent, SIGWINCH) == 0)
        usleep(5000);
    check(epoll_wait(epoll_create1(0), &event, 1, (int)milliseconds), 0);
    kill(child, SIGKILL);
    rounds++;
}

static void count_signal(int number)
{
    handled[number]++;
}

/* Handles the very signals that timers use. Each must arrive as often as it was sent. */
static void own_signals(void)
{
    static const int numbers[] = {SIGURG, SIGCHLD, SIGUSR1};

    for (size_t i = 0; i < 3; i++)
        signal(numbers[i], count_signal);
    REPEAT_FOR(milliseconds) {
        spin(50000);
        for (size_t i = 0; i < 3; i++)
            raise(numbers[i]);
        rounds++;
    }
    for (size_t i = 0; i < 3; i++)
        foreign += labs(handled[numbers[i]] - rounds);
}

static sigset_t block_signals(void)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    return all;
}

static void read_signals(void)
{
    sigset_t all = block_signals();
    int fd = signalfd(-1, &all, SFD_NONBLOCK);
    struct signalfd_siginfo signal;

    REPEAT_FOR(milliseconds) {
        spin(50000);
        foreign += read(fd, &signal, sizeof(signal)) > 0;
        rounds++;
    }
}

/* Wakes itself as PostgreSQL's processes wake each other, and sets its mask again and again. */
static void use_latch(void)
{
    struct signalfd_siginfo signal;
    sigset_t urgent;

    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    sigprocmask(SIG_SETMASK, &urgent, NULL);

    int fd = signalfd(-1, &urgent, SFD_NONBLOCK);
    REPEAT_FOR(milliseconds) {
        spin(500000);
        sigprocmask(SIG_SETMASK, &urgent, NULL);
        kill(getpid(), SIGURG);
        check(read(fd, &signal, sizeof(signal)) > 0, 1);
        foreign += read(fd, &signal, sizeof(signal)) > 0;
        rounds++;
    }
}

static void *block_late(void *unused)
{
    compute(milliseconds / 2);
    block_signals();
    compute(milliseconds / 2);
    return unused;
}

static void blocked_threads(void)
{
    run_thread(block_late);
    block_signals();
    run_thread(compute_thread);
}

/* With a handler for SIGURG, its mask is not a tracer's to change. */
static void blocked_for_good(void)
{
    signal(SIGURG, count_signal);
    compute(20);
    block_signals();
    compute(milliseconds);
}

static void *brief_thread(void *unused)
{
    compute(1);
    return unused;
}

/* The kernel keeps a timer after its thread has gone. */
static void thread_churn(void)
{
    FILE *timers;

    for (; rounds < milliseconds; rounds++)
        run_thread(brief_thread);
    for (timers = fopen("/proc/self/timers", "r"); timers && fgets(block, 256, timers);)
        foreign += strncmp(block, "ID:", 3) == 0;
    if (timers)
        fclose(timers);
}

KEEP static void long_calls(int zero, long time)
{
    for (int64_t end = thread_cpu_us() + time * 1000; thread_cpu_us() < end;)
        check(read(zero, block, sizeof(block)), sizeof(block));
}

KEEP static void short_calls(long time)
{
    REPEAT_FOR(time)
        for (int i = 0; i < 200; i++)
            getppid();
}

/* Prints the true CPU time of each part. */
static void system_calls(void)
{
    int64_t start = thread_cpu_us(), after_long, after_short;

    long_calls(open("/dev/zero", O_RDONLY), milliseconds * 3 / 10);
    after_long = thread_cpu_us();
    short_calls(milliseconds * 2 / 10);
    after_short = thread_cpu_us();
    compute(milliseconds / 2);
    printf("long_calls=%ld short_calls=%ld compute=%ld ", (long)(after_long - start),
           (long)(after_short - after_long), (long)(thread_cpu_us() - after_short));
}

static int64_t coarse_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Works only just after a tick, and sleeps through the next. */
static void between_ticks(void)
{
    struct timespec tick;

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    REPEAT_FOR(milliseconds) {
        for (int64_t before = coarse_time(); coarse_time() == before;)
            usleep((useconds_t)(tick.tv_nsec / 10000));
        for (int64_t end = thread_cpu_us() + tick.tv_nsec / 3000; thread_cpu_us() < end;)
            spin(2000);
    }
}

static void sandboxed(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_timer_create, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}))
        abort();
    run_thread(compute_thread);
}

static void *exec_thread(void *unused)
{
    execl("/proc/self/exe", "sensitive", "compute", "200", (char *)NULL);
    return unused;
}

static void exec_from_thread(void)
{
    run_thread(exec_thread);
}

static void just_compute(void)
{
    compute(milliseconds);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } acts[] = {
        {"calls", blocking_calls},    {"timeout", timeout_under_signals},
        {"signals", own_signals},     {"signalfd", read_signals},
        {"blocked", blocked_threads}, {"blocked-for-good", blocked_for_good},
        {"churn", thread_churn},      {"system", system_calls},
        {"bursts", between_ticks},    {"sandboxed", sandboxed},
        {"exec", exec_from_thread},   {"compute", just_compute},
        {"latch", use_latch},
    };

    milliseconds = argc > 2 ? strtol(argv[2], NULL, 10) : 300;
    for (size_t i = 0; argc > 1 && i < sizeof(acts) / sizeof(acts[0]); i++) {
        if (strcmp(argv[1], acts[i].name) == 0) {
            acts[i].run();
            printf("rounds=%ld interrupted=%ld short=%ld foreign=%ld\n", rounds, interrupted,
                   cut_short, foreign);
            return 0;
        }
    }
    return 2;
}
