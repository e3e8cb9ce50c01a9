/*
 * The few terms that every layer shares. Recordings store these numbers: add new ones at the end
 * and never change one.
 */
#ifndef PMC_INTERNAL_TERMS_H
#define PMC_INTERNAL_TERMS_H

#include <stdint.h>

enum arch {
    ARCH_UNKNOWN,
    ARCH_X86_64,
    ARCH_X86_32,
    ARCH_ARM,
    ARCH_AARCH64,
    ARCH_COUNT,
};

#if defined(__x86_64__)
#define ARCH_HOST ARCH_X86_64
#elif defined(__i386__)
#define ARCH_HOST ARCH_X86_32
#elif defined(__arm__)
#define ARCH_HOST ARCH_ARM
#elif defined(__aarch64__)
#define ARCH_HOST ARCH_AARCH64
#else
#define ARCH_HOST ARCH_UNKNOWN
#endif

enum module_kind {
    MODULE_UNKNOWN, /* an address that no known mapping holds */
    MODULE_PROGRAM,
    MODULE_LIBRARY, /* the vDSO and the kernel's helper pages too */
    MODULE_KERNEL,  /* the kernel and its loadable modules */
    MODULE_JIT,     /* anonymous executable memory */
    MODULE_PYTHON,  /* a source file, whose locations are its lines */
    MODULE_KIND_COUNT,
};

/* Why a stack ends where it does. All but the first two are shown under [truncated]. */
enum stack_end {
    STACK_WHOLE,           /* it reached its thread's start */
    STACK_NOT_RECORDED,    /* no call graph was asked for */
    STACK_COPY_EXHAUSTED,  /* deeper than the kernel's copy */
    STACK_NO_RULE,         /* the outermost frame's code has no usable unwind information */
    STACK_NO_FILE,         /* the outermost frame's file is missing or is another build */
    STACK_BAD_FRAME,       /* a rule led outside code, or did not move up the stack */
    STACK_ALTERNATE_STACK, /* the callers are on another stack, as under sigaltstack */
    STACK_CHAIN_BROKEN,    /* the frame-pointer chain stopped early */
    STACK_TOO_DEEP,        /* more frames than the limit */
    STACK_SHORTENED,       /* the copy was cut to keep up under load */
    STACK_NO_USER_STATE,   /* the kernel gave no user registers, as during exec or exit */
    STACK_SAMPLED_LATE,    /* of a precise sample: the stack had changed before it was copied */
    /* Two kinds of STACK_COPY_EXHAUSTED that a larger copy would not mend. */
    STACK_LARGEST_COPY_EXHAUSTED,
    STACK_PAGE_NOT_COPIED, /* the copy stopped at a page that would have faulted */
    STACK_END_COUNT,
};

/* Means weaker than unwind tables that a stack needed; each is counted apart. */
enum stack_method {
    STACK_BY_FRAME_POINTER = 1 << 0,
    STACK_BY_JOINING = 1 << 1,       /* its outer frames are from outside the sample */
    STACK_BY_INSTRUCTIONS = 1 << 2,  /* a rule was derived from machine code */
    STACK_JOIN_UNCONFIRMED = 1 << 3, /* it was joined with no live thread to check against */
};

#define STACK_MAX_FRAMES 16384
#define NAME_MAX_BYTES 65535

/* Nanoseconds of the target's CPU time. All 0 for an event that always counts, as a clock does. */
struct counter_times {
    uint64_t enabled;   /* it had a counter there */
    uint64_t running;   /* and that counter was on the PMU, rather than waiting for its turn */
    uint64_t uncovered; /* it had none: on that CPU, or in that thread so far */
};

#endif
