/*
 * usage: churn ROUNDS
 * What a busy server does to a recorder over days, as fast as it can, for ever if ROUNDS is 0. Each
 * round runs a new build of this program, which has threads and JIT code of its own; starts a
 * thread under a new name; and generates code at a new address. The count so far is kept in
 * `rounds`.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define PAGE 65536
#define CODE_PAGES 16384

/* Each build gets other digits in the name of this function, and another build id. */
KEEP void work_of_build_0000000(void);
KEEP void work_of_build_0000000(void)
{
    burn_ms(2);
}

static void *run_thread(void *name)
{
    pthread_setname_np(pthread_self(), name);
    burn_ms(1);
    return NULL;
}

static void start_thread(long round)
{
    char name[32];
    pthread_t thread;

    snprintf(name, sizeof(name), "t%ld", round % 1000000000);
    if (pthread_create(&thread, NULL, run_thread, name) || pthread_join(thread, NULL))
        exit(1);
}

/* Runs a copy of this, which refers to nothing outside itself. */
KEEP static void model_code(void)
{
    spin(1000000);
}

static void run_generated_code(void *wanted, long round, FILE *map)
{
    uintptr_t thumb_bit = (uintptr_t)model_code & 1;
    char *code =
        mmap(wanted, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (code == MAP_FAILED)
        exit(1);
    memcpy(code, (const char *)model_code - thumb_bit, 128);
    __builtin___clear_cache(code, code + 128);
    fprintf(map, "%lx 80 generated_in_round_%ld\n", (unsigned long)code, round);
    fflush(map);
    ((void (*)(void))(code + thumb_bit))();
    munmap(code, PAGE);
}

static char *map_path(int pid)
{
    static char path[32];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", pid);
    return path;
}

static void run_new_build(char *image, size_t size, long round)
{
    static const char build_id_note[] = "\3\0\0\0GNU";
    char *id = memmem(image, size, build_id_note, sizeof(build_id_note));
    char path[32], digits[32];

    memcpy(id + sizeof(build_id_note), &round, sizeof(round));
    snprintf(digits, sizeof(digits), "%07ld", round % 10000000);
    for (char *at = image; (at = memmem(at, size - (size_t)(at - image), "of_build_", 9));)
        if (*(at += 9))
            memcpy(at, digits, 7);
    snprintf(path, sizeof(path), "./build-%ld", round);

    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    if (write(fd, image, size) != (ssize_t)size || close(fd))
        exit(1);

    int pid = fork(), status;
    if (pid == 0)
        _exit(execl(path, path, "child", digits, NULL));
    if (waitpid(pid, &status, 0) < 0 || status)
        exit(1);
    /* A little later, as a clean-up job would. */
    snprintf(path, sizeof(path), "./build-%ld", round - 50);
    unlink(path);
    unlink(map_path(pid));
}

int main(int argc, char **argv)
{
    static char image[1 << 20];
    FILE *map = fopen(map_path(getpid()), "we"), *self = fopen("/proc/self/exe", "re");
    long rounds = atol(argv[argc - 1]);

    if (argc == 3) {
        work_of_build_0000000();
        start_thread(rounds);
        run_generated_code(NULL, rounds, map);
        return 0;
    }

    size_t size = fread(image, 1, sizeof(image), self);
    FILE *count = fopen("rounds", "we");
    for (long round = 1; !rounds || round <= rounds; round++) {
        run_new_build(image, size, round);
        start_thread(round);
        run_generated_code((char *)0x20000000 + round % CODE_PAGES * PAGE, round, map);
        rewind(count);
        fprintf(count, "%ld\n", round);
        fflush(count);
    }
    return unlink(map_path(getpid()));
}
