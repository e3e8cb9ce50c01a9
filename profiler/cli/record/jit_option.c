#include "profiler/cli/record/jit_option.h"

#include "internal/shell.h"

#define MAX_SUGGESTED_BYTES 300

/* The user's own options come last, so that they win. */
static bool put_in_front(const char *variable, const char *options)
{
    const char *own = getenv(variable);
    char *value;

    if (asprintf(&value, "%s%s%s", options, own ? " " : "", own ? own : "") < 0)
        return false;

    bool is_set = setenv(variable, value, 1) == 0;
    free(value);
    return is_set;
}

bool jit_option_set_environment(void)
{
    /* Without the first option, a JVM that is older than the third would refuse to start. */
    static const char java[] = "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions "
                               "-XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer";

    /* For .NET, 3 means a perf map and no jitdump. */
    return put_in_front("JAVA_TOOL_OPTIONS", java) &&
           put_in_front("NODE_OPTIONS", "--perf-basic-prof --interpreted-frames-native-stack") &&
           (getenv("COMPlus_PerfMapEnabled") || setenv("DOTNET_PerfMapEnabled", "3", 0) == 0);
}

char *jit_option_suggest(int argc, char *const *argv)
{
    struct buffer line = {0};

    buffer_append_text(&line, "pmcprof record --jit");
    for (int i = 1; i < argc; i++)
        shell_append_word(&line, argv[i]);

    const char *whole = buffer_text(&line);
    bool is_short = line.size <= MAX_SUGGESTED_BYTES && !strchr(whole, '\n');
    char *text = line.failed ? NULL : strdup(is_short ? whole : "pmcprof record --jit ...");
    buffer_free(&line);
    return text;
}
