/* Fitting text to a terminal, in which a character takes no, one or two columns. */
#ifndef PMC_OUTPUT_TERMINAL_H
#define PMC_OUTPUT_TERMINAL_H

#include "internal/buffer.h"

#define STYLE_BOLD "1"
#define STYLE_FAINT "2"
#define STYLE_RED "31"
#define STYLE_YELLOW "33"
#define STYLE_BLUE "34"

size_t display_width(const char *text);

/*
 * A name as plain text of at most `columns`. Template arguments go first, from the innermost,
 * then parameters, leading qualifiers and the middle. The result lives in `room`, whose contents it
 * replaces.
 */
const char *fit_name(struct buffer *room, const char *name, size_t columns);

/* The same, but it cuts the end, since a narrow box is recognised by the start of its name. */
const char *fit_label(struct buffer *room, const char *name, size_t columns);

/* Steps over a line of at most `columns`, broken at a space if it can be. It lives in `room`. */
const char *next_line(struct buffer *room, const char **text, size_t columns);

/* How a share that is a function's own stands out; NULL when it does not. */
const char *style_of_share(double share);

/* `style` may be NULL. */
void put_styled(FILE *out, const char *style, const char *text);

/* Pads to `columns`: on the left when that is positive, on the right when negative. */
void put_padded(FILE *out, const char *style, const char *text, int columns);

/* Writes "LABELtext" and a newline, broken at spaces, with later lines indented. */
void put_wrapped(FILE *out, const char *label_style, const char *label, const char *text,
                 size_t columns);

/* Likewise, lined up after the label. Only on a terminal does it break lines. */
void put_hanging(FILE *out, const char *label_style, const char *label, const char *text,
                 size_t columns);

#endif
