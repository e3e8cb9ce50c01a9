#include "profiler/output/terminal.h"

#include <ctype.h>
#include <locale.h>
#include <unistd.h>
#include <wchar.h>

#include "profiler/model/text.h"
#include "profiler/output/escape.h"

#define ELLIPSIS "…"
#define FIRST_WIDE_CHARACTER 0x1100
#define WRAP_INDENT 2

/* Our output is UTF-8 whatever the user's locale. A static program may find no such locale. */
static size_t character_width(uint32_t character)
{
    static locale_t utf8;
    static bool has_looked;
    int width = -1;

    if (character < 0x300 || character == 0x2026 || character == TEXT_REPLACEMENT)
        return 1;
    if (!has_looked)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    has_looked = true;
    if (utf8) {
        locale_t previous = uselocale(utf8);

        width = wcwidth((wchar_t)character);
        uselocale(previous);
    }
    if (width >= 0)
        return (size_t)width;
    return character >= FIRST_WIDE_CHARACTER ? 2 : 1;
}

size_t display_width(const char *text)
{
    size_t width = 0;

    while (*text)
        width += character_width(text_next(&text));
    return width;
}

/* Where the longest start of the text that fits in `columns` ends. */
static const char *end_of_columns(const char *text, size_t columns)
{
    for (const char *next = text; *next; text = next) {
        size_t width = character_width(text_next(&next));

        if (width > columns)
            break;
        columns -= width;
    }
    return text;
}

/* The length of "operator<<" or its like at `at`, whose brackets pair with nothing; or 0. */
static size_t operator_length(const char *at)
{
    static const char *const signs[] = {"()", "<=>", "<<", ">>", "->", "<", ">"};
    const size_t word = strlen("operator");

    if (strncmp(at, "operator", word) != 0)
        return 0;
    for (size_t i = 0; i < ARRAY_COUNT(signs); i++)
        if (strncmp(at + word, signs[i], strlen(signs[i])) == 0)
            return word + strlen(signs[i]);
    return 0;
}

/* A bracket that follows no name starts one, as in "(anonymous namespace)" or "<T as Trait>". */
static bool follows_a_name(const char *name, const char *at)
{
    if (at - name >= 2 && strncmp(at - 2, "< ", 2) == 0) /* operator< <int> */
        return true;
    return at > name && (isalnum((unsigned char)at[-1]) || strchr("_<>)]=+-*/%!&|^~", at[-1]));
}

/* Replaces what lies more than `kept` deep in one kind of brackets with an ellipsis. */
static void collapse(struct buffer *out, const char *name, const char brackets[2], unsigned kept)
{
    unsigned depth = 0;

    out->size = 0;
    for (const char *at = name; *at;) {
        size_t length = operator_length(at);
        bool opens = *at == brackets[0] && (depth || follows_a_name(name, at));
        bool closes = *at == brackets[1] && depth && at[-1] != '-';

        depth -= closes;
        length = length ? length : 1;
        if (depth <= kept)
            buffer_append(out, at, length);
        if (opens && depth++ == kept && at[1] != brackets[1])
            buffer_append_text(out, ELLIPSIS);
        at += length;
    }
}

static void replace_text(struct buffer *room, struct buffer *with)
{
    struct buffer replaced = *room;

    *room = *with;
    *with = replaced;
}

static const char *after_dropped_qualifiers(const char *name)
{
    static const char mark[] = ELLIPSIS "::";

    return strncmp(name, mark, strlen(mark)) == 0 ? name + strlen(mark) : name;
}

static bool fits(const char *text, size_t columns)
{
    return !*end_of_columns(text, columns);
}

/* Drops a name's first qualifiers, until it fits or has none. Returns false if it had none. */
static bool drop_qualifiers(struct buffer *out, const char *name, size_t columns)
{
    const char *end = strstr(after_dropped_qualifiers(name), "::");

    if (!end)
        return false;
    for (const char *next; !(columns && fits(end, columns - 1)) && (next = strstr(end + 2, "::"));)
        end = next;
    out->size = 0;
    buffer_printf(out, ELLIPSIS "%s", end);
    return true;
}

/* Keeps the end, because the names of one library often share a long prefix. */
static void cut_middle(struct buffer *out, const char *name, size_t columns)
{
    const char *head_end = end_of_columns(name, columns / 3);
    const char *tail = head_end;

    out->size = 0;
    if (!columns)
        return;
    for (size_t width = display_width(name) + 1; width > columns && *tail;)
        width -= character_width(text_next(&tail));
    buffer_append(out, name, (size_t)(head_end - name));
    buffer_append_text(out, ELLIPSIS);
    buffer_append_text(out, tail);
}

static void cut_end(struct buffer *out, const char *name, size_t columns)
{
    out->size = 0;
    if (!columns)
        return;
    name = after_dropped_qualifiers(name);
    if (fits(name, columns)) {
        buffer_append_text(out, name);
        return;
    }
    buffer_append(out, name, (size_t)(end_of_columns(name, columns - 1) - name));
    buffer_append_text(out, ELLIPSIS);
}

static const char *shorten(struct buffer *room, const char *name, size_t columns,
                           void (*cut)(struct buffer *, const char *, size_t))
{
    static const struct {
        const char *brackets;
        unsigned kept;
    } steps[] = {{"<>", 3}, {"<>", 2}, {"<>", 1}, {"<>", 0}, {"()", 0}};
    struct buffer shorter = {0};

    room->size = 0;
    text_append_plain(room, name);
    for (size_t i = 0; !fits(buffer_text(room), columns); i++) {
        if (i < ARRAY_COUNT(steps) && !strchr(buffer_text(room), steps[i].brackets[0]))
            continue;
        if (i < ARRAY_COUNT(steps))
            collapse(&shorter, buffer_text(room), steps[i].brackets, steps[i].kept);
        else if (!drop_qualifiers(&shorter, buffer_text(room), columns))
            cut(&shorter, buffer_text(room), columns);
        shorter.failed |= room->failed;
        replace_text(room, &shorter);
    }
    buffer_free(&shorter);
    return buffer_text(room);
}

const char *fit_name(struct buffer *room, const char *name, size_t columns)
{
    return shorten(room, name, columns, cut_middle);
}

const char *fit_label(struct buffer *room, const char *name, size_t columns)
{
    return shorten(room, name, columns, cut_end);
}

const char *next_line(struct buffer *room, const char **text, size_t columns)
{
    const char *end = end_of_columns(*text, columns);
    const char *space = *end ? memrchr(*text, ' ', (size_t)(end - *text) + 1) : NULL;

    if (space)
        end = space;
    room->size = 0;
    buffer_append(room, *text, (size_t)(end - *text));
    *text = end + strspn(end, " ");
    return buffer_text(room);
}

const char *style_of_share(double share)
{
    return share >= 0.1 ? STYLE_RED : share >= 0.02 ? STYLE_YELLOW : NULL;
}

void put_styled(FILE *out, const char *style, const char *text)
{
    if (style)
        fprintf(out, "\033[%sm", style);
    put_plain(out, text);
    if (style)
        fputs("\033[m", out);
}

void put_padded(FILE *out, const char *style, const char *text, int columns)
{
    int padding = abs(columns) - (int)display_width(text);

    if (padding > 0 && columns > 0)
        fprintf(out, "%*s", padding, "");
    put_styled(out, style, text);
    if (padding > 0 && columns < 0)
        fprintf(out, "%*s", padding, "");
}

static void put_indented(FILE *out, const char *label_style, const char *label, const char *text,
                         size_t columns, size_t indent)
{
    size_t used = display_width(label);
    struct buffer line = {0};

    put_styled(out, label_style, label);
    for (; *text; used = indent) {
        const char *rest = text;
        const char *wrapped = next_line(&line, &text, columns > used ? columns - used : 0);

        /* Without memory for wrapping, a long line beats a lost warning. */
        put_plain(out, line.failed ? rest : wrapped);
        if (line.failed)
            break;
        if (*text)
            fprintf(out, "\n%*s", (int)indent, "");
    }
    putc('\n', out);
    buffer_free(&line);
}

void put_wrapped(FILE *out, const char *label_style, const char *label, const char *text,
                 size_t columns)
{
    put_indented(out, label_style, label, text, columns, WRAP_INDENT);
}

void put_hanging(FILE *out, const char *label_style, const char *label, const char *text,
                 size_t columns)
{
    size_t indent = display_width(label);

    put_indented(out, label_style, label, text, isatty(fileno(out)) ? columns : SIZE_MAX,
                 indent < columns / 2 ? indent : WRAP_INDENT);
}
