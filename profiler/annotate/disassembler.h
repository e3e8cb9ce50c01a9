/* Machine code as text, through Capstone. */
#ifndef PMC_ANNOTATE_DISASSEMBLER_H
#define PMC_ANNOTATE_DISASSEMBLER_H

#include <stdbool.h>

#include "internal/error.h"
#include "internal/map.h"
#include "internal/terms.h"

enum instruction_kind {
    INSTRUCTION_CODE,
    INSTRUCTION_DATA,    /* a constant that ARM code keeps among its instructions */
    INSTRUCTION_UNKNOWN, /* bytes that Capstone cannot decode */
};

struct instruction {
    uint64_t address;
    uint64_t target; /* of a direct call or jump, or 0 */
    uint32_t size;
    enum instruction_kind kind;
    char text[104];
};

typedef VEC(struct instruction) instruction_list;

struct machine_code {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
    enum arch arch;
    bool is_thumb;
    /* Addresses known to begin an instruction. They bring decoding back in step after data. */
    const struct id_map *starts;
};

/* Appends entries that cover every byte once. Fails with -ENOTSUP in a build without Capstone. */
int disassemble(const struct machine_code *code, instruction_list *instructions,
                struct error *error);

#endif
