/*
 * Decides which module a mapping belongs to, and owns the modules. A set and its modules belong to
 * one thread at a time. Functions that give a module give NULL only when memory runs out.
 */
#ifndef PMC_SYMBOLIZE_MODULE_SET_H
#define PMC_SYMBOLIZE_MODULE_SET_H

#include "symbolize/module.h"

struct module_set;

struct module_set *module_set_new(const struct module_search *search);
void module_set_free(struct module_set *set);

/*
 * Gives the time of the record that is being handled; with live targets, of monotonic_ns. It shows
 * that a file was overwritten after it was mapped, and which JIT code an address held at the time.
 */
void module_set_advance(struct module_set *set, uint64_t time);

/* The process calls exec at that time, so the code that it has generated is gone. */
void module_set_note_exec(struct module_set *set, int32_t pid);

/* Whether the processes still run, so that their memory may be read. */
bool module_set_is_live(const struct module_set *set);

/*
 * The module behind a mapping, opened now, while its file can still be reached. A file that is
 * missing or does not match still gives a module, one without contents.
 */
struct module *module_set_get(struct module_set *set, const struct module_request *request);

/* The module of an earlier recording, as module_set_get. With no build id, the checksum decides. */
struct module *module_set_reopen(struct module_set *set, const char *path, const char *build_id,
                                 uint64_t code_checksum);

/* The generated code of an earlier recording, by what module_code_checksum gave for it. */
struct module *module_set_reopen_jit(struct module_set *set, const char *path, uint64_t identity);

/* Reads the kernel's symbols now, and not at the first kernel address. Returns 0 or -ENOMEM. */
int module_set_load_kernel(struct module_set *set);

/* The module for a kernel address, which is also its address there. */
struct module *module_set_kernel(struct module_set *set, uint64_t address);

/* Stands for addresses in no known mapping. */
struct module *module_set_unknown(struct module_set *set);

/* Every module's index is below this. */
uint32_t module_set_index_limit(const struct module_set *set);

/* The module at an index, if there is one and it may be evicted: the kernel's are always kept. */
struct module *module_set_evictable(const struct module_set *set, uint32_t index);

/*
 * Frees such a module, and its binary unless another module shares that. No address space or cache
 * may still know it, by pointer or by index: the index goes to a later module.
 */
void module_set_evict(struct module_set *set, struct module *module);

/* Whether memory ran out in a look-up, which cannot say so itself. */
bool module_set_failed(const struct module_set *set);

#endif
