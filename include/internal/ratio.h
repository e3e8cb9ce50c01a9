/* Figures that two events give together, in stat and in reports: IPC and miss rates. */
#ifndef PMC_INTERNAL_RATIO_H
#define PMC_INTERNAL_RATIO_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct ratio {
    char name[48];                 /* for a column: "IPC", "branch-miss", ... */
    const char *unit;              /* to follow the figure: "% of branches", ... */
    bool is_rate;                  /* a share, shown as a percentage */
    size_t numerator, denominator; /* positions in the caller's list of events */
};

/* The length of what precedes `ending` in the name, terms and modifiers aside; -1 when it ends
 * otherwise. */
static inline int ratio_stem_length(const char *name, const char *ending)
{
    int length = (int)strcspn(name, ":/") - (int)strlen(ending);

    return length >= 0 && strncasecmp(name + length, ending, strlen(ending)) == 0 ? length : -1;
}

/* "u" for both "cycles:u" and "cycles/period=1000/u". */
static inline const char *ratio_modifiers(const char *name)
{
    const char *at = strrchr(name, '/') ? strrchr(name, '/') + 1 : strchrnul(name, ':');

    return at + (*at == ':');
}

/* If the two events have a ratio, sets its name, unit and is_rate. */
static inline bool ratio_between(const char *numerator, const char *denominator,
                                 struct ratio *ratio)
{
    /* Where the name starts with '-', these are endings after a stem that both events share. */
    static const struct {
        const char *numerator, *denominator, *name, *unit;
    } pairs[] = {
        {"instructions", "cycles", "IPC", "instructions per cycle"},
        {"instructions", "cpu-cycles", "IPC", "instructions per cycle"},
        {"inst_retired", "cycles", "IPC", "instructions per cycle"},
        {"inst_retired", "cpu_cycles", "IPC", "instructions per cycle"},
        {"stalled-cycles-frontend", "cycles", "frontend-stall", "% of cycles"},
        {"stalled-cycles-backend", "cycles", "backend-stall", "% of cycles"},
        {"branch-misses", "branches", "branch-miss", "% of branches"},
        {"branch-misses", "branch-instructions", "branch-miss", "% of branches"},
        {"br_mis_pred", "br_pred", "branch-miss", "% of branches"},
        {"-misses", "-references", "-miss", "% of cache references"},
        {"-misses", "s", "-miss", "% of accesses"},
        {"-misses", "es", "-miss", "% of accesses"},
        {"_refill", "", "-miss", "% of accesses"},
    };
    const char *modifiers = ratio_modifiers(numerator);

    for (size_t i = 0; i < sizeof(pairs) / sizeof(pairs[0]); i++) {
        int stem = ratio_stem_length(numerator, pairs[i].numerator);

        if (stem < 0 || (stem && pairs[i].name[0] != '-') ||
            stem != ratio_stem_length(denominator, pairs[i].denominator) ||
            strncasecmp(numerator, denominator, (size_t)stem) != 0 ||
            strcasecmp(modifiers, ratio_modifiers(denominator)) != 0)
            continue;
        snprintf(ratio->name, sizeof(ratio->name), "%.*s%s%s%s", stem, numerator, pairs[i].name,
                 *modifiers ? ":" : "", modifiers);
        ratio->unit = pairs[i].unit;
        ratio->is_rate = pairs[i].unit[0] == '%';
        return true;
    }
    return false;
}

#endif
