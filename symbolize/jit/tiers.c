#include "symbolize/jit/tiers.h"

#include <string.h>

#include "internal/vec.h"

/* V8 starts a name with one of these tags, depending on its version and on the tier. */
static bool drop_v8_mark(char *name)
{
    static const char *const tags[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};

    for (size_t i = 0; i < ARRAY_COUNT(tags); i++) {
        if (strncmp(name, tags[i], strlen(tags[i])) != 0)
            continue;

        const char *rest = name + strlen(tags[i]);
        if (rest[0] && strchr("~^+*", rest[0]))
            rest += rest[1] == '\'' ? 2 : 1;
        else if (i >= 2 && strcmp(tags[i], "InterpretedFunction:") != 0)
            return false; /* Other runtimes use these words too. */
        memmove(name + strlen("JS:"), rest, strlen(rest) + 1);
        name[0] = 'J', name[1] = 'S', name[2] = ':';
        return true;
    }
    return false;
}

bool jit_name_is_v8_baseline(const char *name)
{
    const char *tag_end = strchr(name, ':');

    return tag_end && tag_end[1] == '^';
}

static void drop_suffix(char *name, const char *suffix)
{
    size_t length = strlen(name);

    if (length > strlen(suffix) && strcmp(name + length - strlen(suffix), suffix) == 0)
        name[length - strlen(suffix)] = 0;
}

/* .NET ends a name with its parameters and then, for example, [OptimizedTier1OSR]. */
static void drop_dotnet_mark(char *name)
{
    static const char *const starts[] = {"[QuickJitted",  "[Optimized", "[Instrumented", "[Tier",
                                         "[MinOptJitted", "[PreJIT",    "[ReadyToRun"};
    char *mark = strrchr(name, '[');

    if (!mark || mark == name || mark[-1] != ')' || strcmp(mark + strcspn(mark, "]"), "]") != 0)
        return;
    for (size_t i = 0; i < ARRAY_COUNT(starts); i++)
        if (strncmp(mark, starts[i], strlen(starts[i])) == 0)
            *mark = 0;
}

void jit_name_drop_tier(char *name)
{
    if (drop_v8_mark(name)) {
        /* WebAssembly's two compilers. */
        drop_suffix(name, "-liftoff");
        drop_suffix(name, "-turbofan");
    } else {
        drop_dotnet_mark(name);
    }
}
