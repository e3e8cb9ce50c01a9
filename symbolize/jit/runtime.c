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

const char *runtime_name(enum runtime runtime)
{
    return runtimes[runtime].name;
}

const char *runtime_invocation(enum runtime runtime)
{
    return runtimes[runtime].invocation;
}
