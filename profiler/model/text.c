#include "profiler/model/text.h"

#include <inttypes.h>
#include <math.h>

static bool steers_the_display(uint32_t character)
{
    bool is_control = character < ' ' || (character >= 0x7f && character < 0xa0);
    bool breaks_or_reorders = (character >= 0x2028 && character <= 0x202e) ||
                              (character >= 0x2066 && character <= 0x2069);

    return is_control || breaks_or_reorders;
}

/* Leaves out surrogates, and the two that XML forbids. */
static bool is_character(uint32_t value)
{
    return value <= 0x10ffff && (value < 0xd800 || value > 0xdfff) && value != 0xfffe &&
           value != 0xffff;
}

static uint32_t decode_sequence(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    unsigned char first = (unsigned char)*(*text)++;
    unsigned following = first >= 0xf0 ? 3 : first >= 0xe0 ? 2 : 1;
    uint32_t value = first & (0x3fU >> following);

    if (first < 0xc0 || first > 0xf7)
        return TEXT_REPLACEMENT;
    for (unsigned i = 0; i < following; i++) {
        if ((**text & 0xc0) != 0x80)
            return TEXT_REPLACEMENT;
        value = value << 6 | (*(*text)++ & 0x3f);
    }
    return value >= smallest[following] && is_character(value) ? value : TEXT_REPLACEMENT;
}

uint32_t text_next(const char **text)
{
    uint32_t character = (unsigned char)**text;

    if (!character)
        return 0;
    if (character < 0x80)
        ++*text;
    else
        character = decode_sequence(text);
    return steers_the_display(character) ? ' ' : character;
}

size_t text_encode(uint32_t character, char bytes[4])
{
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;

    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        bytes[i] = (char)(0x80 | (character & 0x3f));
    bytes[0] = (char)(leads[size] | character);
    return size;
}

void text_append_plain(struct buffer *buffer, const char *text)
{
    while (*text) {
        const char *run = text;
        char bytes[4];

        while (*text >= ' ' && *text <= '~')
            text++;
        buffer_append(buffer, run, (size_t)(text - run));
        if (*text)
            buffer_append(buffer, bytes, text_encode(text_next(&text), bytes));
    }
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

struct figure text_count(uint64_t count)
{
    struct figure figure = {0};
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    char *to = figure.text;

    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    return figure;
}

struct figure text_samples(uint64_t count)
{
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), "%s sample%s", text_count(count).text,
             count == 1 ? "" : "s");
    return figure;
}

struct figure text_percent(double part, double whole)
{
    struct figure figure;
    double percent = whole > 0 ? 100 * part / whole : 0;

    if (percent > 0 && percent < 0.05)
        return (struct figure){"<0.1%"};
    if (percent >= 99.95 && part < whole)
        percent = 99.9;
    snprintf(figure.text, sizeof(figure.text), "%.1f%%", percent);
    return figure;
}

/* Three significant digits, in the largest of three steps of a thousand that the amount reaches. */
static struct figure scaled(double amount, const char *const steps[3], const char *unit)
{
    struct figure figure;
    size_t step = 0;

    for (; step < 2 && fabs(amount) >= 999.5; step++)
        amount /= 1000;

    int decimals = fabs(amount) >= 99.95 ? 0 : fabs(amount) >= 9.995 ? 1 : 2;
    snprintf(figure.text, sizeof(figure.text), "%.*f %s%s%s", decimals, amount, steps[step],
             *unit ? " " : "", unit);
    return figure;
}

/* The length of a plural's singular: "faults", "misses" and "switches", but not "ns". */
static int singular_length(const char *unit)
{
    int length = (int)strlen(unit);

    if (length < 4 || unit[length - 1] != 's')
        return length;
    return length -
           (strcmp(unit + length - 4, "sses") == 0 || strcmp(unit + length - 4, "ches") == 0 ? 2
                                                                                             : 1);
}

static struct figure whole_amount(double amount, const char *unit)
{
    uint64_t count = (uint64_t)llround(fabs(amount));
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), "%s%s%s%.*s", count && amount < 0 ? "-" : "",
             text_count(count).text, *unit ? " " : "",
             count == 1 ? singular_length(unit) : (int)strlen(unit), unit);
    return figure;
}

struct figure text_amount(double amount, const char *unit)
{
    static const char *const times[] = {"µs", "ms", "s"};
    static const char *const multiples[] = {"M", "G", "T"};

    if (strcmp(unit, "nanoseconds") == 0)
        return fabs(amount) >= 999.5 ? scaled(amount / 1000, times, "")
                                     : whole_amount(amount, "ns");
    if (fabs(amount) >= 1e6)
        return scaled(amount / 1e6, multiples, unit);
    return whole_amount(amount, unit);
}

const char *text_unit_in_cells(const char *unit)
{
    return strcmp(unit, "nanoseconds") == 0 ? unit : "";
}
