/*
 * What the plugin writes for stepper.py: records of 32-bit words, each a kind, the length in bytes
 * of what follows, and then:
 *
 *   STREAM_MAPPING  start, end, offset, and the path
 *   STREAM_CALL     the caller's number, an enum call_kind, the return address; numbered from 1
 *   STREAM_SAMPLE   the thread, the innermost call's number or 0, r0 to r15, and the stack
 */
#ifndef PMC_TESTS_REFEREE_ARMHF_STREAM_H
#define PMC_TESTS_REFEREE_ARMHF_STREAM_H

#include <stdbool.h>
#include <stdint.h>

enum {
    STREAM_MAPPING,
    STREAM_CALL,
    STREAM_SAMPLE
};

enum call_kind {
    CALL_MADE,
    CALL_PLANTED,     /* the first return address of a signal handler or a fiber */
    CALL_INTERRUPTED, /* the address is that of the instruction which a signal came before */
};

/* A frame of the shadow stack. It never changes or dies, so stacks share their callers. */
struct call {
    struct call *caller;
    uint32_t return_address, sp;
    enum call_kind kind;
    uint32_t number; /* 0 until it has been written */
};

bool stream_open(int fd);
void stream_close(void);

/* `memory` is where the emulated address 0 lies in this process. */
void stream_mapping_of(uint32_t address, const uint8_t *memory);
void stream_sample(uint32_t tid, const uint32_t *registers, const uint8_t *memory,
                   uint32_t stack_end, struct call *innermost);

#endif
