#include "symbolize/jit/runtime.h"

#include <fnmatch.h>

static const struct {
    const char *name;
    const char *files[2]; /* patterns */
    const char *symbol;   /* what a program exports if the runtime is linked into it */
    const char *invocation;
} runtimes[] = {
    [RUNTIME_NODE] = {"Node.js",
                      {"node", "libnode.so*"},
                      "node_module_register",
                      "node --perf-basic-prof"},
    [RUNTIME_JVM] = {"a JVM",
                     {"libjvm.so"},
                     "gHotSpotVMStructs",
                     "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"},
    [RUNTIME_DOTNET] = {".NET",
                        {"libcoreclr.so"},
                        "DotNetRuntimeInfo",
                        "DOTNET_PerfMapEnabled=1 dotnet"},
};

enum runtime runtime_in_file(const char *name, const struct image *program)
{
    for (enum runtime id = RUNTIME_NODE; id < ARRAY_COUNT(runtimes); id++)
        for (size_t i = 0; i < ARRAY_COUNT(runtimes[id].files) && runtimes[id].files[i]; i++)
            if (fnmatch(runtimes[id].files[i], name, 0) == 0)
                return id;
    for (enum runtime id = RUNTIME_NODE; program && id < ARRAY_COUNT(runtimes); id++)
        if (image_exported_value(program, runtimes[id].symbol))
            return id;
    return RUNTIME_NONE;
}

void runtime_explain_missing_map(enum runtime runtime, int32_t pid, const char *refusal,
                                 const struct module_search *search, struct module_log *log)
{
    const char *name = runtimes[runtime].name;
    const char *command = search->command_with_jit;
    bool is_jvm = runtime == RUNTIME_JVM;

    if (runtime == RUNTIME_NONE)
        log_set_problem(log, "/tmp/perf-PID.map is missing; have the program write a perf map or a "
                             "jitdump file, as most JIT compilers can");
    else if (refusal)
        log_set_problem(log, "process %d is a JVM, which was asked for a perf map, but %s", pid,
                        refusal);
    else if (search->targets_were_launched && command)
        log_set_problem(log, "the process is %s, which wrote no perf map; record it with: %s", name,
                        command);
    else if (search->targets_were_launched && search->asks_runtimes)
        log_set_problem(log, "the process is %s, which wrote no perf map in spite of --jit: %s",
                        name,
                        is_jvm ? "it is older than JDK 16, was killed, or lost JAVA_TOOL_OPTIONS"
                               : "what started it may have changed its environment");
    else if (is_jvm && !search->asks_runtimes)
        log_set_problem(log,
                        "process %d is a JVM, which wrote no perf map; while it runs, 'jcmd %d "
                        "Compiler.perfmap' writes one that report will use; or %s%s",
                        pid, pid, command ? "record it with: " : "start it as ",
                        command ? command : runtimes[runtime].invocation);
    else
        log_set_problem(log, "process %d is %s, which wrote no perf map; start it as '%s'", pid,
                        name, runtimes[runtime].invocation);
}
