/*
 * Obeys lines on standard input, and answers each with a number. It needs x86-64 for `jit`.
 *   load PATH   opens a plugin and answers with its address
 *   run MS      calls the plugin that was loaded last
 *   close       closes it
 *   jit MS      runs generated code and answers with its address
 *   exec        runs itself again, and generates its code at the same address
 *   memory PATH like load, through a memory file that it keeps open
 *   map PATH    maps the file, so that `jit` runs the code on its second page
 *   pid         answers with its pid, as it sees it
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "../workload.h"

#define CODE_ADDRESS ((void *)0x50000000)

static void *code;

static uintptr_t run_generated(long milliseconds)
{
    /* mov $200000, %ecx; 1: dec %ecx; jnz 1b; ret */
    static const uint8_t loop[] = {0xb9, 0x40, 0x0d, 0x03, 0x00, 0xff, 0xc9, 0x75, 0xfc, 0xc3};

    if (!code) {
        code = mmap(CODE_ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(code, loop, sizeof(loop));
    }
    REPEAT_FOR(milliseconds)
        ((void (*)(void))code)();
    return (uintptr_t)code;
}

static uintptr_t obey(const char *command, const char *argument)
{
    static void *plugin;
    char path[32];

    if (strcmp(command, "exec") == 0) {
        puts("0");
        fflush(stdout);
        execl("/proc/self/exe", "host", NULL);
    }
    if (strcmp(command, "map") == 0)
        code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, open(argument, O_RDONLY), 4096);
    if (strcmp(command, "memory") == 0) {
        int fd = memfd_create("plugin", 0);

        sendfile(fd, open(argument, O_RDONLY), NULL, 1 << 30);
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
        command = "load";
        argument = path;
    }
    if (strcmp(command, "load") == 0) {
        plugin = dlopen(argument, RTLD_NOW);
        return plugin ? (uintptr_t)dlsym(plugin, "run") : 0;
    }
    if (strcmp(command, "jit") == 0)
        return run_generated(strtol(argument, NULL, 10));
    if (strcmp(command, "run") == 0 && plugin)
        ((void (*)(long))dlsym(plugin, "run"))(strtol(argument, NULL, 10));
    if (strcmp(command, "close") == 0 && plugin)
        dlclose(plugin);
    return (uintptr_t)getpid();
}

int main(void)
{
    char line[4096];

    while (fgets(line, sizeof(line), stdin)) {
        char *argument = line;
        const char *command = strsep(&argument, " \n");

        printf("%ju\n", (uintmax_t)obey(command, argument ? strsep(&argument, "\n") : ""));
        fflush(stdout);
    }
    /* Without the plugins' destructors, whose files may have been cut. */
    _exit(0);
}
