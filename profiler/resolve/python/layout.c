#include "profiler/resolve/python/layout.h"

#include "internal/vec.h"

/*
 * The columns are the fields of struct python_layout, in order. The 32-bit rows are ARM's.
 * tests/e2e/test_python.py compares each row with the headers of that version.
 */
// clang-format off
static const struct python_layout layouts[] = {
    /*       lists       thread       cframe  frame             code                     string */
    { 9, 8,  32, 0,  8,  8, 176, 24,  0,  0,  24, 32, 104,  0,  112, 104, 40, 120,   0,  48, 72},
    {10, 8,  32, 0,  8,  8, 176, 24,  0,  0,  24, 32,  96,  0,  112, 104, 40, 120,   0,  48, 72},
    {11, 8,  40, 0, 16,  8, 152, 56,  8, 16,  48, 32,  56, 68,  128, 112, 72, 136, 184,  48, 72},
    {12, 8,  40, 0, 72,  8, 136, 56,  0,  8,   8,  0,  56, 70,  128, 112, 68, 136, 192,  40, 56},
    {13, 8,   0, 0,  0,  8, 152, 72,  0,  0,   8,  0,  56, 70,  128, 112, 68, 136, 200,  40, 56},
    {14, 8,   0, 0,  0,  8, 152, 72,  0,  0,   8,  0,  56, 74,  128, 112, 68, 136, 208,  40, 56},
    { 9, 4,  28, 0,  4,  4,  96, 12,  0,  0,  12, 16,  52,  0,   68,  64, 32,  72,   0,  24, 36},
    {10, 4,  28, 0,  4,  4,  96, 12,  0,  0,  12, 16,  52,  0,   68,  64, 32,  72,   0,  24, 36},
    {11, 4,  28, 0, 16,  4,  88, 40,  4,  8,  24, 16,  28, 36,   88,  80, 48,  92, 116,  24, 36},
    {12, 4,  28, 0, 64,  4,  80, 40,  0,  4,   4,  0,  28, 38,   88,  80, 44,  92, 124,  20, 28},
    {13, 4,   0, 0,  0,  4,  92, 52,  0,  0,   4,  0,  28, 38,   88,  80, 44,  92, 124,  20, 28},
    {14, 4,   0, 0,  0,  4,  92, 52,  0,  0,   4,  0,  28, 38,   88,  80, 44,  92, 128,  20, 28},
};
// clang-format on

const struct python_layout *python_layout_of(unsigned minor, unsigned word_size)
{
    for (size_t i = 0; i < ARRAY_COUNT(layouts); i++)
        if (layouts[i].minor == minor && layouts[i].word_size == word_size)
            return &layouts[i];
    return NULL;
}
