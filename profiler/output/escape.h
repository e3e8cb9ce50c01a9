/* Writes any bytes as plain text (see text_next) in an output's own syntax. */
#ifndef PMC_OUTPUT_ESCAPE_H
#define PMC_OUTPUT_ESCAPE_H

#include <stdio.h>

#include "notice/notices.h"

void put_plain(FILE *out, const char *text);

/* For XML and HTML, between tags or in a quoted attribute. */
void put_markup(FILE *out, const char *text);

/* With its quotes. Safe inside an HTML script element too. */
void put_json_string(FILE *out, const char *text);

/* Writes `lead`, which is JSON syntax such as a comma and a key, and then the string. */
void put_json_after(FILE *out, const char *lead, const char *text);

/* An array of strings. */
void put_json_notices(FILE *out, const struct notices *notices);

#endif
