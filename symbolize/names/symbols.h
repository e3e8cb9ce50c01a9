/* The function symbols of one module, gathered from any number of tables. A zeroed one is empty. */
#ifndef PMC_SYMBOLIZE_NAMES_SYMBOLS_H
#define PMC_SYMBOLIZE_NAMES_SYMBOLS_H

#include "symbolize/elf/image.h"
#include "symbolize/elf/spans.h"

struct symbol {
    const char *raw; /* borrowed from an image */
    char *name;      /* of the frame, made on first use by symbols_name */
    uint8_t binding; /* STB_GLOBAL, STB_WEAK or STB_LOCAL */
    bool is_thumb;
    bool is_obsolete; /* a version kept only for old programs */
    bool is_alias;    /* by its type, a label or an indirect function, not a function of its own */
    bool is_stub;     /* a PLT entry, which leads to the function that `raw` names */
};

struct symbols {
    VEC(struct symbol) all;
    struct spans index;               /* its ids are positions in `all` */
    VEC(struct cursor) string_tables; /* where the names came from */
    enum {
        ADA_UNCHECKED,
        ADA_ABSENT,
        ADA_PRESENT
    } ada;
    bool is_go, is_vdso;
};

/* These return 0 or -ENOMEM. Sort after adding, before finding. */
int symbols_add(struct symbols *symbols, uint64_t start, uint64_t size, struct symbol symbol);
int symbols_add_elf(struct symbols *symbols, const struct image *image, uint32_t section_type);
int symbols_add_go(struct symbols *symbols, const struct image *image);
int symbols_sort(struct symbols *symbols);

/* Any one of the aliases that hold `address`, or NULL. */
const struct span *symbols_find(const struct symbols *symbols, uint64_t address);

/* Among the aliases of what symbols_find gave, the one that a programmer knows. */
struct symbol *symbols_best_alias(const struct symbols *symbols, const struct span *span,
                                  uint64_t address);

/*
 * Fills in the `name` of what symbols_find gave: its best alias, demangled, and then any other
 * functions that were folded into the same code (see internal/twins.h). Returns 0 or -ENOMEM.
 */
int symbols_name(struct symbols *symbols, const struct span *span, uint64_t address);

void symbols_free(struct symbols *symbols);

#endif
