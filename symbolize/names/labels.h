/*
 * Names assembly whose symbols have no size, which is NASM's default. Such a label names the code
 * that can be reached from it, and so never the stripped functions that may follow.
 */
#ifndef PMC_SYMBOLIZE_NAMES_LABELS_H
#define PMC_SYMBOLIZE_NAMES_LABELS_H

#include "symbolize/names/symbols.h"

struct label {
    uint64_t address, section_end;
    struct symbol symbol;
    bool is_exported_only; /* from .dynsym, which leaves out most functions */
};

typedef VEC(struct label) label_list;

/* Appends the labels in code from one of an image's symbol tables. Returns 0 or -ENOMEM. */
int labels_read_elf(label_list *labels, const struct image *image, uint32_t section_type);

/*
 * Fills the empty table `named` from the labels, which it sorts. No name reaches into one of
 * `functions` or across the edge of an unwind range. Returns 0 or -ENOMEM.
 */
int labels_measure(struct symbols *named, label_list *labels, const struct image *image,
                   const struct symbols *functions, const struct spans *unwind_ranges);

#endif
