/*
 * Obeys lines on standard input, and answers each with a number. It needs x86-64 for `jit`.
 *   load PATH   opens a plugin and answers with its address
 *   run MS      calls the plugin that was loaded last
 *   close       closes it
 *   jit MS      runs generated code and answers with its address
 *   pid         answers with its pid, as it sees it
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../workload.h"

static uintptr_t run_generated(long milliseconds)
{
    /* mov $200000, %ecx; 1: dec %ecx; jnz 1b; ret */
    static const uint8_t loop[] = {0xb9, 0x40, 0x0d, 0x03, 0x00, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
    static void *code;

    if (!code) {
        code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                    0);
        memcpy(code, loop, sizeof(loop));
    }
    REPEAT_FOR(milliseconds)
        ((void (*)(void))code)();
    return (uintptr_t)code;
}

static uintptr_t obey(const char *command, const char *argument)
{
    static void *plugin;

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
