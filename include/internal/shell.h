/* Builds command lines that can be pasted into a shell. */
#ifndef PMC_INTERNAL_SHELL_H
#define PMC_INTERNAL_SHELL_H

#include "internal/buffer.h"

/* Adds a space if needed, then the word, quoted if needed. */
static inline void shell_append_word(struct buffer *line, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";

    if (line->size)
        buffer_append_text(line, " ");
    if (word[0] && !word[strspn(word, plain)]) {
        buffer_append_text(line, word);
        return;
    }
    buffer_append_text(line, "'");
    for (; *word; word++) {
        if (*word == '\'')
            buffer_append_text(line, "'\\''");
        else
            buffer_append(line, word, 1);
    }
    buffer_append_text(line, "'");
}

#endif
