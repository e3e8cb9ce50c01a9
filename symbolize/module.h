/*
 * A module is code as a process found it: a file at some path, the kernel, or the code that one
 * process generated. The contents of a file are a binary, which modules share.
 */
#ifndef PMC_SYMBOLIZE_MODULE_H
#define PMC_SYMBOLIZE_MODULE_H

#include "symbolize/binary.h"
#include "symbolize/elf/go_table.h"
#include "symbolize/jit/jit.h"

struct kernel;
struct module;

/*
 * Dense from 0 within a set, so that callers can keep state of their own in an array.
 * An evicted module's index goes to a later one.
 */
uint32_t module_index(const struct module *module);

enum module_kind module_kind(const struct module *module);
enum arch module_arch(const struct module *module);
const char *module_path(const struct module *module);

/* The file's base name, "[kernel]", "[jit]", ... */
const char *module_name(const struct module *module);

/* Lower-case hex, or "". */
const char *module_build_id(const struct module *module);

/* Stands in for a missing build id, and is 0 otherwise. Of generated code, jit_identity. */
uint64_t module_code_checksum(const struct module *module);

/* Why its file could not be used and what would help, or "". */
const char *module_problem(const struct module *module);

/* What else was doubtful or missing about it, so far. */
const struct notices *module_notices(struct module *module);

/* Whether it is a program or a library, whether or not the file is at hand. */
bool module_is_file(const struct module *module);

/* Whether module_address gives file offsets. */
bool module_has_file_offsets(const struct module *module);

/*
 * The module's own address for a run-time one, which lies at `file_offset`: the ELF address; the
 * file offset where the file is not at hand; the run-time address itself in JIT code.
 */
uint64_t module_address(const struct module *module, uint64_t runtime_address,
                        uint64_t file_offset);

/* Whether the mapped file is at hand. Unlike the next two, this lets the module go on resting. */
bool module_has_image(const struct module *module);

/* The mapped file, or NULL when it is not at hand. */
Elf *module_elf(struct module *module);

/* The same file, or NULL. */
const struct image *module_image(const struct module *module);

/* What turns the file offset of one of its mappings into the one that module_address takes. */
uint64_t module_offset_shift(const struct module *module);

/* For a reopened vmlinux, which has no mappings: the shift then leads from a run-time address. */
void module_move(struct module *module, uint64_t shift);

/* What is known of its code if that was generated, or else NULL. */
struct jit *module_jit(const struct module *module);

/* The language runtime that its file holds, if any. */
enum runtime module_runtime(struct module *module);

/* Whether its file, or the debug file, has a full symbol table. */
bool module_has_symbol_table(struct module *module);

/* Its contents, with the debug files that can be found. NULL for the kernel and JIT code. */
struct binary *module_binary(struct module *module);

/* For dwarf_getcfi: its own .debug_frame or the debug file's, opened on first use, or NULL. */
Dwarf *module_dwarf(struct module *module);

/* The file's bytes from `address` to the end of their segment, or NULL. */
const uint8_t *module_bytes(struct module *module, uint64_t address, size_t *size);

/* Whether its file has such a section, with contents. */
bool module_section(const struct module *module, const char *name, GElf_Shdr *header);

/* The value of a symbol that its file defines, or 0. This reads through its symbol tables. */
uint64_t module_symbol_value(const struct module *module, const char *name);

struct go_table module_go_table(const struct module *module);

struct code_range {
    uint64_t start, end; /* without the Thumb bit */
    bool is_thumb;
};

/* The sized function symbol that holds `address`, if there is one. */
bool module_symbol_range(struct module *module, uint64_t address, struct code_range *range);

/* The demangled name of the function at `address`, or NULL. Valid until the next call. */
const char *module_function_name(struct module *module, uint64_t address);

/*
 * After the last sample, looks for names that come late: a JIT map written at exit, and files from
 * debuginfod, which would have held up the recording.
 */
void module_finish_names(struct module *module, struct progress *progress);

/* Call it once a mapping has been handled. Frees what only sampled code needs, until it is. */
void module_rest(struct module *module);

/* Its path, the places to search, and its log. */
const struct wanted_file *module_file(const struct module *module);

/* The rest is for the module set. A new module has no contents. NULL when memory runs out. */
struct module *module_new(struct locator *locator, uint32_t index, const char *path,
                          const struct file_identity *identity);
void module_free(struct module *module);

/*
 * Each of these gives a new module its contents, and returns 0 or -ENOMEM. `earlier` is what the
 * same path and inode held before, or NULL. A member is the library inside the file that holds the
 * mapping.
 */
int module_open(struct module *module, struct binary_store *store,
                const struct module_request *request, const struct module *earlier);
int module_open_member(struct module *module, struct binary_store *store,
                       const struct module_request *request);
int module_reopen(struct module *module, struct binary_store *store, const char *build_id,
                  uint64_t code_checksum);

/* Takes over one hold of `jit`. */
void module_open_jit(struct module *module, struct jit *jit);

/* Whether its file was reached, and is of another format than ELF. */
bool module_is_other_format(const struct module *module);

/* Whether the mapping may be of a library inside its file. Asking in vain too often ends that. */
bool module_may_hold_member(const struct module *module, const struct module_request *request);
void module_note_no_member(struct module *module);

/* If `fresh` opened the same contents again, `module` takes over what it saw, and stays in use. */
bool module_absorb(struct module *module, const struct module *fresh);

/* Borrows the kernel. */
void module_open_kernel(struct module *module, struct kernel *kernel);

/* Whether this new mapping is of other code: its file was overwritten, or its process is another.
 */
bool module_is_outdated(struct module *module, const struct module_request *request);

#endif
