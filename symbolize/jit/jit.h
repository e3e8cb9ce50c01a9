/* Follows the perf-PID.map of one process, as that process sees the file system. */
#ifndef PMC_SYMBOLIZE_JIT_JIT_H
#define PMC_SYMBOLIZE_JIT_JIT_H

#include "symbolize/locate/search.h"

struct jit;

/* Call it while the process is still there to be asked. NULL when memory runs out. */
struct jit *jit_new(struct locator *locator, struct module_log *log, int32_t pid);
void jit_free(struct jit *jit);

/* Whether its pid has passed to another process. */
bool jit_is_outdated(struct jit *jit);

/* What was at `address` at the locator's present time, or NULL. Valid until the next call. */
const char *jit_name(struct jit *jit, uint64_t address);

/* Reads the map for the last time, and sets the log's problem if there is none to read. */
void jit_finish(struct jit *jit);

#endif
