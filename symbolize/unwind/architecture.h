/* Describes an instruction set. Each has one file in rules/ that fills this in. */
#ifndef PMC_UNWIND_ARCHITECTURE_H
#define PMC_UNWIND_ARCHITECTURE_H

#include "symbolize/address_space.h"
#include "symbolize/unwind/rule.h"

#define REGISTER_NONE 0xff
#define RULE_MAX_ATTEMPTS 4
#define CALL_ANYWHERE UINT32_MAX

/* A place in code. Answers about it are cached, so they must depend on these fields alone. */
struct site {
    const struct architecture *architecture;
    struct module *module; /* its file may be missing */
    uint64_t address;      /* the module's own; for a caller, its return address less one */
    bool is_caller;        /* else it was interrupted, by the sample or by a signal */
    bool is_thumb;         /* bit 0 of an ARM return address; says nothing unless is_caller */

    /* 0 at first. When a doubtful rule leads nowhere, the next attempt may offer another. */
    uint8_t attempt;

    /*
     * The register that the site's rule starts from is not known. This asks instead for a rule
     * whose CFA is the value of that register, in terms of the stack pointer.
     */
    bool seeks_base;
};

/* Whether a caller's call can lead to a callee. From worst to best. */
enum call_verdict {
    CALL_IMPOSSIBLE,
    CALL_UNLIKELY,  /* through a PLT stub whose name is not the callee's */
    CALL_POSSIBLE,  /* through a pointer, or in code that is not at hand */
    CALL_CONFIRMED, /* its target leads there by direct jumps and PLT stubs alone */
};

struct instruction_summary {
    enum {
        INSTRUCTION_OTHER,
        INSTRUCTION_CALL,
        INSTRUCTION_RETURN,
        INSTRUCTION_JUMP
    } kind;
    uint8_t length;
};

/* Gets a zeroed rule, and returns whether it filled it in. */
typedef bool rule_finder(const struct site *site, struct rule *rule);

struct architecture {
    enum arch id;
    uint8_t word_size;
    uint8_t sp, pc, fp;
    uint8_t link_register; /* or REGISTER_NONE where a call pushes its return address */
    uint64_t callee_saved;
    uint64_t tracked; /* the registers worth restoring, RULE_MAX_RESTORED at most */
    bool has_thumb_bit;

    /* Where the kernel's walk reads the next frame pointer and the return address, from fp. */
    int8_t chain_link_offset, chain_return_offset;

    /* The DWARF number, or REGISTER_NONE, for each bit of the kernel's register mask. */
    const uint8_t *sampled_registers;
    size_t sampled_register_count;

    rule_finder *rule_before_cfi; /* for code whose CFI misleads; first attempts only; or NULL */
    rule_finder *rule_without_cfi;

    /* Replaces the rule from CFI where the code shows that it is out of date. Or NULL. */
    void (*correct_cfi)(const struct site *site, struct rule *rule);

    /* Whether a caller's return address follows a call. True where its code is not at hand. */
    bool (*follows_call)(const struct site *site);

    /* Or NULL, when every call is possible. */
    enum call_verdict (*check_call)(const struct site *caller, const struct site *callee);

    /*
     * For precise samples; all four or none. Each gives false or 0 where it cannot tell. find_call
     * gives the return address of a direct call of `callee`'s function in `within`'s, up to `reach`
     * bytes from that site: the last one before it, or else the first. With CALL_ANYWHERE there
     * must be only one.
     */
    bool (*summarize)(const struct site *site, struct instruction_summary *summary);
    uint64_t (*function_start)(const struct site *site);
    bool (*call_target)(const struct site *caller, struct site *target);
    uint64_t (*find_call)(const struct site *within, uint32_t reach, const struct site *callee);

    /* Whether the site's function is called from several places outside itself. Or NULL. */
    bool (*has_several_callers)(const struct site *site);

    /* How far a register lies above the stack pointer, from the function's code. Or NULL. */
    bool (*register_above_sp)(const struct site *site, unsigned number, int32_t *distance);

    /* Whether the kernel's frame-pointer walk finds the caller of a frame with this rule. */
    bool (*keeps_frame_pointer)(const struct architecture *architecture, const struct rule *rule);

    /* Whether the site is an indirect call shortly after a call of `callee`. Or NULL. */
    bool (*calls_pointer_after)(const struct site *site, uint64_t callee);

    /* The length of the straight run of code at a file's entry point. Or NULL. */
    uint64_t (*entry_code_size)(struct module *module, uint64_t entry);

    /* A return address without its pointer authentication code. Or NULL. */
    uint64_t (*strip_signature)(const struct address_space *space, uint64_t address);
};

extern const struct architecture architecture_x86_64;
extern const struct architecture architecture_x86_32;
extern const struct architecture architecture_arm;
extern const struct architecture architecture_aarch64;

#endif
