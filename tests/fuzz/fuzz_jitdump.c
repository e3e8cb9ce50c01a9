/* A jitdump must give the same code however it is cut into pieces, and stay within its bytes. */
#include "symbolize/jit/jitdump.h"
#include "tests/fuzz/fuzz.h"

#define MAX_CODES_CHECKED 64

static void check_code(const struct jitdump *whole, const struct jitdump *pieces,
                       const struct jitdump_code *code)
{
    uint64_t last = code->start + code->size - 1;
    const struct jitdump_code *a = jitdump_find(whole, last, code->time);
    const struct jitdump_code *b = jitdump_find(pieces, last, code->time);
    const struct jitdump_part parts[] = {code->bytes, code->lines, code->eh_frame};
    const char *file = "";

    if (!a || !b || last - a->start >= a->size ||
        strcmp(jitdump_name(whole, a), jitdump_name(pieces, b)) != 0)
        abort();
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        if ((uint64_t)parts[i].offset + parts[i].size > whole->file.size)
            abort();
    if (jitdump_line(whole, code, last, &file) && strlen(file) > whole->file.size)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jitdump whole = {0};
    struct jitdump pieces = {0};
    int result = size ? jitdump_feed(&whole, data, size) : 0;

    for (size_t at = 0, length; at < size && !result; at += length) {
        length = 1 + (size_t)data[at] % (size - at);
        result = jitdump_feed(&pieces, data + at, length);
    }
    if (!result && (whole.codes.count != pieces.codes.count || whole.parsed != pieces.parsed))
        abort();
    for (size_t i = 0; !result && i < whole.codes.count && i < MAX_CODES_CHECKED; i++)
        check_code(&whole, &pieces, &whole.codes.items[i]);
    jitdump_free(&whole);
    jitdump_free(&pieces);
    return 0;
}
