/*
 * What a reader of Python stacks is told, and what it tells in return. Shared with the BPF program,
 * so every struct has the same layout on 32 and 64 bits.
 *
 * A code object may be freed, and its process gone, before its sample is resolved. So the reader
 * copies its names and lines at once, in a code message. It sends that once, and stacks then refer
 * to it by key.
 */
#ifndef PMC_RESOLVE_PYTHON_MESSAGES_H
#define PMC_RESOLVE_PYTHON_MESSAGES_H

#include "profiler/resolve/python/layout.h"

#define PYTHON_MAX_ENTRIES 1200 /* above the default recursion limit */
#define PYTHON_NAME_BYTES 512
#define PYTHON_FILE_BYTES 1024
#define PYTHON_LINE_TABLE_BYTES 32768

/* Keys change with the epoch, about once a minute, so that the receiver can forget old ones. */
#define PYTHON_EPOCH(time) ((time) >> 36)

/* As bpf_get_ns_current_pid_tgid takes it. */
struct pid_namespace {
    uint64_t device, inode;
};

/* One process to read. If it is out of date, no thread is found and nothing is read. */
struct python_target {
    uint64_t runtime;   /* the address of _PyRuntime */
    uint64_t code_type; /* and of PyCode_Type */
    struct pid_namespace pid_namespace;
    uint16_t tid_offsets[3]; /* where each C library keeps the thread id behind a pthread_t */
    struct python_layout layout;
};

enum python_message_kind {
    PYTHON_MESSAGE_CODE,
    PYTHON_MESSAGE_STACK,
};

struct python_text {
    uint16_t size; /* in bytes */
    uint16_t character_size;
};

/* It is sent without the unused end of `line_table`. */
struct python_code_message {
    uint16_t kind, minor;
    uint32_t first_line;
    uint64_t key, time;
    struct python_text name_text, file_text;
    uint8_t name[PYTHON_NAME_BYTES], file[PYTHON_FILE_BYTES];
    uint8_t line_table[PYTHON_LINE_TABLE_BYTES];
};

/*
 * A run is the Python frames that one native call of the interpreter is running. Before 3.11 that
 * is a single frame. From then on it has an anchor: an address inside that call's native frame.
 */
enum python_entry_flag {
    PYTHON_ENTRY_IS_FRAME = 1, /* `value` is its code's key; otherwise it is the run's anchor */
    PYTHON_ENTRY_ENDS_RUN = 2,
};

struct python_entry {
    uint64_t value;
    int32_t instruction; /* a byte offset in the code, below 0 before the first instruction */
    uint32_t flags;
};

enum python_walk_status {
    PYTHON_WALK_WHOLE,
    PYTHON_WALK_CUT,          /* it has the innermost PYTHON_MAX_ENTRIES */
    PYTHON_WALK_INCONSISTENT, /* the thread was half way through changing its frames */
};

/* It is sent without the unused end of `entries`. */
struct python_stack_message {
    uint16_t kind, status;
    int32_t tid; /* in our pid namespace */
    uint64_t time;
    struct python_entry entries[PYTHON_MAX_ENTRIES]; /* innermost first */
};

#endif
