/* A jitdump must give the same code however it is cut into pieces, and stay within its bytes. */
#include "symbolize/jit/jitdump.h"
#include "tests/fuzz/fuzz.h"

#define MAX_CODES_CHECKED 64

static void check_code(struct jitdump *whole, struct jitdump *pieces,
                       const struct jitdump_code *code)
{
    uint64_t last = code->start + code->size - 1;
    const struct jitdump_code *in_whole = jitdump_find(whole, last, code->time);
    const struct jitdump_code *in_pieces = jitdump_find(pieces, last, code->time);
    const struct jitdump_function *a, *b;
    const char *file = "";

    if (!in_whole || !in_pieces)
        abort();
    if (jitdump_read(whole, in_whole, &a) || jitdump_read(pieces, in_pieces, &b))
        return;
    if (!a || !b || last - a->start >= a->size || strcmp(a->name, b->name) != 0 ||
        a->bytes.left + a->lines.left + a->eh_frame.left > whole->file.left)
        abort();
    if (jitdump_line(whole, a, last, &file) && strlen(file) > whole->file.left)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jitdump whole = {0};
    struct jitdump pieces = {0};
    int result = size ? jitdump_feed(&whole, cursor_over(data, size)) : 0;

    for (size_t at = 0, length; at < size && !result; at += length) {
        length = 1 + (size_t)data[at] % (size - at);
        result = jitdump_feed(&pieces, cursor_over(data, at + length));
    }
    if (!result && (whole.codes.count != pieces.codes.count || whole.parsed != pieces.parsed))
        abort();
    for (size_t i = 0; !result && i < whole.codes.count && i < MAX_CODES_CHECKED; i++)
        check_code(&whole, &pieces, &whole.codes.items[i]);
    jitdump_free(&whole);
    jitdump_free(&pieces);
    return 0;
}
