/* Asks a running HotSpot JVM for its perf map, as `jcmd PID Compiler.perfmap` does. */
#ifndef PMC_SYMBOLIZE_JIT_JVM_ATTACH_H
#define PMC_SYMBOLIZE_JIT_JVM_ATTACH_H

#include "symbolize/jit/jit_process.h"

/* Waits until the map is written. Returns NULL, or else why the JVM did not write it. */
const char *jvm_ask_for_map(const struct jit_process *process);

#endif
