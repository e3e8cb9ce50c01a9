/*
 * The contents of a jit-PID.dump, the format of perf's jitdump-specification.txt. Unlike a perf map
 * it says when each function was loaded, and has its bytes, lines and unwind table. It does no I/O.
 * A zeroed one is empty.
 */
#ifndef PMC_SYMBOLIZE_JIT_JITDUMP_H
#define PMC_SYMBOLIZE_JIT_JITDUMP_H

#include "internal/buffer.h"
#include "internal/cursor.h"
#include "internal/map.h"

/* A part of `file`. */
struct jitdump_part {
    uint32_t offset, size;
};

struct jitdump_code {
    uint64_t start, size, time;
    uint64_t first_start; /* before it was moved; its lines refer to this */
    uint32_t name;        /* an offset in `names` */
    uint32_t script;      /* likewise: the file that V8 gives within the name, or "" */
    struct jitdump_part bytes, lines, eh_frame;
};

struct jitdump_link {
    uint32_t code, next;
};

struct jitdump {
    struct buffer file, names;
    size_t parsed;
    VEC(struct jitdump_code) codes; /* in the order of the file */

    /* For each page, a list of the codes that were ever on it, the newest first. */
    struct id_map pages;
    VEC(struct jitdump_link) links;

    struct id_map numbered;       /* the runtime's number for a code, to its position */
    struct id_map waiting_lines;  /* a code's start, to the offset of the record with its lines */
    struct jitdump_part eh_frame; /* for the next code */

    uint16_t machine; /* as in an ELF header */
    bool is_from_v8;
    bool counts_cycles;   /* its times are of a processor's counter, and of no use */
    bool is_damaged;      /* nothing after `parsed` can be read */
    uint64_t bad_records; /* skipped one by one */
};

/* Takes the next bytes of the file, in pieces of any size, up to 4 GB. Returns 0 or -ENOMEM. */
int jitdump_feed(struct jitdump *dump, const uint8_t *bytes, size_t size);

/* Whether the writer has not flushed all: the header or the end of a record is missing. */
static inline bool jitdump_is_partial(const struct jitdump *dump)
{
    return !dump->is_damaged && (!dump->parsed || dump->parsed < dump->file.size);
}

/*
 * The code that was at `address` at that time. Some runtimes report code after it has begun to run,
 * so without one it is the first that came later. NULL when there was never any. The results of all
 * these are valid until the next feed.
 */
const struct jitdump_code *jitdump_find(const struct jitdump *dump, uint64_t address,
                                        uint64_t time);

static inline const char *jitdump_name(const struct jitdump *dump, const struct jitdump_code *code)
{
    return (const char *)dump->names.bytes + code->name;
}

static inline struct cursor jitdump_bytes(const struct jitdump *dump, struct jitdump_part part)
{
    return cursor_over(dump->file.bytes + part.offset, part.size);
}

/* The address that the code's .eh_frame is relative to. */
static inline uint64_t jitdump_eh_frame_address(const struct jitdump_code *code)
{
    return code->start + ((code->size + 7) & ~UINT64_C(7));
}

/* The line of an address within the code, or 0. Sets `file` if there is one. */
uint32_t jitdump_line(const struct jitdump *dump, const struct jitdump_code *code, uint64_t address,
                      const char **file);

void jitdump_free(struct jitdump *dump);

#endif
