#include "profiler/output/escape.h"

#include "profiler/model/text.h"

/* `escape` returns what stands for a character, or NULL to keep it. */
static void put_escaped(FILE *out, const char *text, const char *(*escape)(const char *at))
{
    while (*text) {
        const char *escaped = escape ? escape(text) : NULL;
        uint32_t character = text_next(&text);
        char bytes[4];

        if (escaped)
            fputs_unlocked(escaped, out);
        else if (character < 0x80)
            putc_unlocked((int)character, out);
        else
            fwrite_unlocked(bytes, 1, text_encode(character, bytes), out);
    }
}

void put_plain(FILE *out, const char *text)
{
    put_escaped(out, text, NULL);
}

static const char *escape_markup(const char *at)
{
    switch (*at) {
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '&':
        return "&amp;";
    case '"':
        return "&quot;";
    case '\'':
        return "&#39;";
    default:
        return NULL;
    }
}

void put_markup(FILE *out, const char *text)
{
    put_escaped(out, text, escape_markup);
}

/* Only "</" and "<!" mean anything inside a script element, so templates stay readable. */
static const char *escape_json(const char *at)
{
    switch (*at) {
    case '"':
        return "\\\"";
    case '\\':
        return "\\\\";
    case '<':
        return at[1] == '/' || at[1] == '!' ? "\\u003c" : NULL;
    default:
        return NULL;
    }
}

void put_json_string(FILE *out, const char *text)
{
    putc('"', out);
    put_escaped(out, text, escape_json);
    putc('"', out);
}

void put_json_after(FILE *out, const char *lead, const char *text)
{
    fputs(lead, out);
    put_json_string(out, text);
}

void put_json_notices(FILE *out, const struct notices *notices)
{
    putc('[', out);
    for (size_t i = 0; i < notices->list.count; i++)
        put_json_after(out, i ? ",\n  " : "", notices->list.items[i].text);
    putc(']', out);
}
