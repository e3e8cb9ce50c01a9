/*
 * The contents of a jit-PID.dump, the format of perf's jitdump-specification.txt. Unlike a perf map
 * it says when each function was loaded, and has its bytes, lines and unwind table.
 * This is an index of the file: a function is copied out of it when first asked for. It does no
 * I/O. A zeroed one is empty.
 */
#ifndef PMC_SYMBOLIZE_JIT_JITDUMP_H
#define PMC_SYMBOLIZE_JIT_JITDUMP_H

#include "internal/cursor.h"
#include "internal/map.h"

/* A function at one place, from its loading or its move on. */
struct jitdump_code {
    uint64_t start, time;
    uint32_t size : 31;
    uint32_t is_moved : 1;
    uint32_t load, lines, unwinding; /* the offsets of its records, or 0 */
};

/* A code, with a copy of all that its records say. */
struct jitdump_function {
    uint32_t position; /* in `codes` */
    uint64_t start, size;
    uint64_t first_start; /* before it was moved; its lines refer to this */
    const char *name;
    const char *script; /* the file that V8 gives within the name, or "" */
    struct cursor bytes, lines, eh_frame;
};

struct jitdump_link {
    uint32_t code, next;
};

struct jitdump {
    struct cursor file; /* borrowed */
    size_t parsed;
    VEC(struct jitdump_code) codes; /* in the order of the file */

    /* For each hash of a page, a list of the codes that were ever on it, the newest first. */
    VEC(uint32_t) first_links;
    VEC(struct jitdump_link) links;

    struct hash_index numbered;      /* positions, by the runtime's number; for moves alone */
    size_t numbered_count;           /* of the codes that were entered there */
    struct hash_index waiting_lines; /* offsets of records with lines, by their code's start */
    uint32_t unwinding;              /* the offset of the record for the next code, or 0 */

    VEC(struct jitdump_function *) functions; /* NULL for one whose records were overwritten */
    struct id_map function_of;                /* by a code's position */

    uint16_t machine; /* as in an ELF header */
    bool is_from_v8;
    bool counts_cycles;      /* its times are of a processor's counter, and of no use */
    bool is_damaged;         /* nothing after `parsed` can be read */
    uint64_t bad_records;    /* skipped one by one */
    uint64_t lost_functions; /* their records were overwritten before they were asked for */
};

/*
 * Takes all of the file so far, up to 4 GB: what it was given before, and perhaps more. It reads
 * from these bytes until the next call. Returns 0 or -ENOMEM.
 */
int jitdump_feed(struct jitdump *dump, struct cursor file);

/* Whether the writer has not flushed all: the header or the end of a record is missing. */
static inline bool jitdump_is_partial(const struct jitdump *dump)
{
    return !dump->is_damaged && (!dump->parsed || dump->parsed < dump->file.left);
}

/*
 * The code that was at `address` at that time. Some runtimes report code after it has begun to run,
 * so without one it is the first that came later. NULL when there was never any. The result is
 * valid until the next feed.
 */
const struct jitdump_code *jitdump_find(const struct jitdump *dump, uint64_t address,
                                        uint64_t time);

/*
 * Sets `function`, which lives as long as the dump; to NULL if the file has been overwritten.
 * Returns 0 or -ENOMEM.
 */
int jitdump_read(struct jitdump *dump, const struct jitdump_code *code,
                 const struct jitdump_function **function);

/* The address that the code's .eh_frame is relative to. */
static inline uint64_t jitdump_eh_frame_address(const struct jitdump_function *code)
{
    return code->start + ((code->size + 7) & ~UINT64_C(7));
}

/* The line of an address within the code, or 0. Sets `file` if there is one. */
uint32_t jitdump_line(const struct jitdump *dump, const struct jitdump_function *code,
                      uint64_t address, const char **file);

void jitdump_free(struct jitdump *dump);

#endif
