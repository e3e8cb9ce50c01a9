/*
 * usage: preforked [churn]
 * A server's shape: a parent that sleeps, a child that runs in_child, and a grandchild that runs
 * in_grandchild. It prints their ids once all are running. With "churn" it also forks short-lived
 * processes without pause. All end when its input does.
 */
#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static int input_is_open(int wait_ms)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, wait_ms) <= 0;
}

KEEP static void in_child(void)
{
    while (input_is_open(2))
        burn_ms(6);
}

KEEP static void in_grandchild(void)
{
    while (input_is_open(2))
        burn_ms(6);
}

KEEP static void in_passing(void)
{
    burn_ms(1);
}

int main(int argc, char **argv)
{
    pid_t parent = getpid();

    (void)argv;
    if (fork() == 0) {
        if (fork() == 0) {
            printf("%d %d %d\n", parent, getppid(), getpid());
            fflush(stdout);
            in_grandchild();
        } else {
            in_child();
        }
        _exit(0);
    }
    while (input_is_open(argc > 1 ? 0 : -1)) {
        pid_t child = argc > 1 ? fork() : -1;

        if (child == 0) {
            in_passing();
            _exit(0);
        }
        if (child > 0)
            waitpid(child, NULL, 0);
    }
    return 0;
}
