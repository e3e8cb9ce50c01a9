/* Finds what a mistyped name was meant to be. */
#ifndef PMC_INTERNAL_SPELLING_H
#define PMC_INTERNAL_SPELLING_H

#include <ctype.h>
#include <string.h>

#define SPELLING_MAX_LENGTH 96

/* Offer it every candidate; `nearest` stays NULL unless one is close. It borrows both strings. */
struct spelling {
    const char *typed;
    const char *nearest;
    size_t distance;
};

/* Edit distance, ignoring case, over the first SPELLING_MAX_LENGTH bytes. */
static inline size_t spelling_distance(const char *a, const char *b)
{
    size_t b_length = strnlen(b, SPELLING_MAX_LENGTH);
    size_t row[SPELLING_MAX_LENGTH + 1];

    for (size_t j = 0; j <= SPELLING_MAX_LENGTH; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < SPELLING_MAX_LENGTH; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 0; j < b_length; j++) {
            size_t changed =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            size_t skipped = (row[j] < row[j + 1] ? row[j] : row[j + 1]) + 1;

            diagonal = row[j + 1];
            row[j + 1] = changed < skipped ? changed : skipped;
        }
    }
    return row[b_length];
}

static inline void spelling_offer(struct spelling *spelling, const char *candidate)
{
    size_t typed_length = strlen(spelling->typed);
    size_t length = strlen(candidate);
    size_t tolerance = 1 + typed_length / 3;

    if (length > typed_length + tolerance || typed_length > length + tolerance)
        return;

    size_t distance = spelling_distance(spelling->typed, candidate);
    if (distance <= tolerance && (!spelling->nearest || distance < spelling->distance)) {
        spelling->nearest = candidate;
        spelling->distance = distance;
    }
}

#endif
