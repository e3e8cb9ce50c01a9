/* Turns whatever bytes a profiled program chose for a name into plain text. */
#ifndef PMC_MODEL_TEXT_H
#define PMC_MODEL_TEXT_H

#include "internal/buffer.h"

#define TEXT_REPLACEMENT 0xfffdU

/*
 * Returns the next character and steps over it, or 0 at the end. Invalid UTF-8 reads as
 * TEXT_REPLACEMENT, and a character that would steer a terminal or break a line as a space.
 */
uint32_t text_next(const char **text);

/* Returns the number of bytes. */
size_t text_encode(uint32_t character, char bytes[4]);

/* Appends the text as text_next reads it. */
void text_append_plain(struct buffer *buffer, const char *text);

/* What follows the last slash. */
const char *text_base_name(const char *path);

struct figure {
    char text[48];
};

/* "1,234,567" */
struct figure text_count(uint64_t count);

/* "1,234,567 samples" */
struct figure text_samples(uint64_t count);

/* "99.5%". Never "0.0%" or "100%" unless it is exactly so. */
struct figure text_percent(double part, double whole);

/* "1.25 s", "3.1 G cycles" or "12,000 faults", for a unit as an event names it. */
struct figure text_amount(double amount, const char *unit);

/* For text_amount in a table, whose heading gives any unit but time. */
const char *text_unit_in_cells(const char *unit);

#endif
