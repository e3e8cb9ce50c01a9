/*
 * What is known of the code that one process generated while it ran one program: from its jitdump,
 * and for what that lacks from its perf map. The process's modules of generated code share it.
 */
#ifndef PMC_SYMBOLIZE_JIT_JIT_H
#define PMC_SYMBOLIZE_JIT_JIT_H

#include "symbolize/jit/hotspot.h"
#include "symbolize/jit/runtime.h"
#include "symbolize/locate/search.h"

struct jit;

/*
 * Call it while the process is still there to be asked. `earlier` is what its pid had before, or
 * NULL. These two give NULL when memory runs out.
 */
struct jit *jit_new(struct locator *locator, int32_t pid, const struct jit *earlier);
struct jit *jit_reopen(struct locator *locator, uint64_t identity);

struct jit *jit_hold(struct jit *jit);
void jit_release(struct jit *jit);

/*
 * What a recording keeps to find the map later: the pid, and above it the pid in its namespace.
 * 0 if there is a map already, and after an exec, since a later one would be of another program.
 */
uint64_t jit_identity(const struct jit *jit);

/* Its problem is set by jit_finish, if nothing describes the code. */
const struct module_log *jit_log(const struct jit *jit);

/* Whether the process has called exec, or its pid has passed to another. */
bool jit_is_outdated(struct jit *jit);

/* The process calls exec at the locator's present time. */
void jit_note_exec(struct jit *jit);

enum runtime jit_runtime(const struct jit *jit);

/* `vm_structs` is the address of a JVM's gHotSpotVMStructs in the process, or 0. */
void jit_set_runtime(struct jit *jit, enum runtime runtime, uint64_t vm_structs);

/* The process has mapped its jitdump. Returns 0 or -ENOMEM. */
int jit_add_dump(struct jit *jit, const char *path, const struct module_request *request);

/* The strings are valid until the next call. */
struct jit_place {
    const char *name;     /* or NULL */
    uint64_t start, size; /* of the code that has the name */
    uint32_t code;        /* tells apart the compiled functions of a jitdump; else 0 */
    bool is_provisional;  /* the jitdump lags, so a later reading may tell otherwise */
    const char *file;     /* from jit_find_at alone, like the next */
    uint32_t line;        /* or 0 */
};

/* The time of the record that is being handled. */
uint64_t jit_now(const struct jit *jit);

/* What is at `address` at that time. */
struct jit_place jit_find(struct jit *jit, uint64_t address);

/* Reads all that has been written. Call it at the end of each recording. */
void jit_finish(struct jit *jit);

/* Whether what was read last is better than what was known at the time of a sample there. */
bool jit_knows_better_now(const struct jit *jit, uint64_t address);

/* After jit_finish: what was there at `time`. A perf map has no times, and gives its last word. */
struct jit_place jit_find_at(struct jit *jit, uint64_t address, uint64_t time);

/* For unwinding. Each of these is about the time of the record that is being handled. */

/* Changes whenever the code at `address` may have. */
uint64_t jit_code_version(struct jit *jit, uint64_t address);

/* Reads code from the jitdump or from the live process. Returns how many bytes that gave. */
size_t jit_read(struct jit *jit, uint64_t address, uint8_t *bytes, size_t size);

/* The unwind table of the code, as the one section of an image that the caller frees; or NULL. */
struct image *jit_unwind_table(struct jit *jit, uint64_t address);

/* In a JVM, the piece of its code cache. Otherwise its kind is BLOB_UNKNOWN. */
struct code_blob jit_jvm_blob(struct jit *jit, uint64_t address);

enum frame_pointers {
    FRAME_POINTERS_UNKNOWN,
    FRAME_POINTERS_KEPT,
    FRAME_POINTERS_OMITTED,
};

/* Of a JVM: whether it runs with -XX:+PreserveFramePointer. */
enum frame_pointers jit_frame_pointers(const struct jit *jit);

/* A compiled Java method was seen to have a frame pointer of its own. */
void jit_note_sound_link(struct jit *jit);

#endif
