/*
 * What is known of the code that one process generated while it ran one program: from its jitdump,
 * and for what that lacks from its perf map. The process's modules of generated code share it.
 */
#ifndef PMC_SYMBOLIZE_JIT_JIT_H
#define PMC_SYMBOLIZE_JIT_JIT_H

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
void jit_set_runtime(struct jit *jit, enum runtime runtime);

/* The process has mapped its jitdump. Returns 0 or -ENOMEM. */
int jit_add_dump(struct jit *jit, const char *path, const struct module_request *request);

/* The strings are valid until the next call. */
struct jit_place {
    const char *name;    /* or NULL */
    uint32_t code;       /* tells apart the compiled functions of a jitdump; else 0 */
    bool is_provisional; /* the jitdump lags, so a later reading may tell otherwise */
    const char *file;    /* from jit_find_at alone, like the next */
    uint32_t line;       /* or 0 */
};

/* The time of the record that is being handled. */
uint64_t jit_now(const struct jit *jit);

/* What is at `address` at that time. */
struct jit_place jit_find(struct jit *jit, uint64_t address);

/* Reads all that has been written. Call it at the end of each recording. */
void jit_finish(struct jit *jit);

/* Whether the jitdump has ever had code there. */
bool jit_has_dumped(const struct jit *jit, uint64_t address);

/* After jit_finish: what was there at `time`. A perf map has no times, and gives its last word. */
struct jit_place jit_find_at(struct jit *jit, uint64_t address, uint64_t time);

#endif
