/*
 * Reads the code cache of a running HotSpot JVM. Its compiled methods keep no frame pointer unless
 * told to, but each has a frame of fixed size, which the JVM stores in front of the code. The
 * layout comes from gHotSpotVMStructs, the table that the JVM exports for debuggers. 64-bit JVMs
 * only.
 */
#ifndef PMC_SYMBOLIZE_JIT_HOTSPOT_H
#define PMC_SYMBOLIZE_JIT_HOTSPOT_H

#include <stdbool.h>
#include <stdint.h>

enum blob_kind {
    BLOB_UNKNOWN,     /* the code cache could not be read */
    BLOB_FIXED_FRAME, /* a compiled method, or a stub that is built like one */
    BLOB_INTERPRETER,
    BLOB_FRAMELESS, /* a stub that only jumps on to the method that was called */
    BLOB_OTHER,
};

/* One piece of the code cache. */
struct code_blob {
    uint64_t start, end;
    uint32_t frame_bytes; /* with the return address */
    enum blob_kind kind;
    bool keeps_frame_pointer;
};

struct hotspot;

/* `table` is the address of gHotSpotVMStructs in the process. NULL when memory runs out. */
struct hotspot *hotspot_new(int32_t pid, uint64_t table);
void hotspot_free(struct hotspot *hotspot);

/* The answer is remembered, so that it outlasts the process. */
struct code_blob hotspot_blob_at(struct hotspot *hotspot, uint64_t address);

/* Forgets those answers, since the JVM reuses its code cache. */
void hotspot_forget(struct hotspot *hotspot);

/* Whether the code cache has ever been read. */
bool hotspot_is_readable(const struct hotspot *hotspot);

/* Whether a compiled method without a frame pointer has been seen. */
bool hotspot_omits_frame_pointers(const struct hotspot *hotspot);

#endif
