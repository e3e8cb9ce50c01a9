/* A JIT map must give the same names however it is cut into pieces, and whenever it is asked. */
#include "symbolize/jit/jit_map.h"
#include "tests/fuzz/fuzz.h"

static void compare_at(struct jit_map *whole, struct jit_map *pieces, uint64_t address)
{
    const struct jit_code *a = jit_map_find(whole, address);
    const struct jit_code *b = jit_map_find(pieces, address);

    if (!a != !b || (a && (address < a->start || address >= a->end ||
                           strcmp(jit_map_name(whole, a), jit_map_name(pieces, b)) != 0)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jit_map whole = {0};
    struct jit_map pieces = {0};
    VEC(uint64_t) edges = {0};
    int result = jit_map_feed(&whole, data, size, 0) || jit_map_end_line(&whole, 0);

    vec_for_each(run, &whole.current.runs)
        vec_for_each(code, run)
            result = result || vec_push(&edges, code->start) || vec_push(&edges, code->end);
    for (size_t at = 0, length; at < size && !result; at += length) {
        length = 1 + (size_t)data[at] % (size - at);
        result = jit_map_feed(&pieces, data + at, length, at) || jit_map_advance(&pieces, at / 2);
        jit_map_find(&pieces, at);
    }
    if (!result && !jit_map_end_line(&pieces, size) && !jit_map_advance(&whole, UINT64_MAX) &&
        !jit_map_advance(&pieces, UINT64_MAX)) {
        vec_for_each(edge, &edges) {
            compare_at(&whole, &pieces, *edge - 1);
            compare_at(&whole, &pieces, *edge);
        }
    }
    vec_free(&edges);
    jit_map_free(&whole);
    jit_map_free(&pieces);
    return 0;
}
