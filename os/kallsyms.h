/* Lines of /proc/kallsyms, or of a copy of it. */
#ifndef PMC_OS_KALLSYMS_H
#define PMC_OS_KALLSYMS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define KALLSYMS_PATH "/proc/kallsyms"

/* The strings lie in `text`. */
struct kallsyms_line {
    uint64_t address; /* 0 where the kernel hides addresses from this user */
    bool is_code;
    const char *name;
    const char *module; /* "[NAME]", or NULL for the kernel itself */
    char text[1024];
};

/* Reads the next symbol, past any line that is none. False at the end. */
bool kallsyms_next(FILE *file, struct kallsyms_line *line);

/* The running kernel's address of a symbol; 0 when it has none or hides it. */
uint64_t kallsyms_address_of(const char *name);

#endif
