/* The input is a symbol of any language, or a JIT compiler's name for a function. */
#include "internal/terms.h"
#include "symbolize/jit/tiers.h"
#include "symbolize/names/demangle.h"
#include "tests/fuzz/fuzz.h"

static void check_and_free(char *name)
{
    require(name && strlen(name) <= NAME_MAX_BYTES);
    free(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *symbol = strndup(size ? (const char *)data : "", size);

    require(symbol);
    check_and_free(demangle_ada(symbol)); /* which tries the other languages first */
    check_and_free(demangle_go(symbol));
    jit_name_drop_tier(symbol);
    require(strlen(symbol) <= size);
    free(symbol);
    return 0;
}
