/* A record of a sample or of a change to a task, in the one form that every source gives. */
#ifndef PMC_RINGBUF_RECORD_H
#define PMC_RINGBUF_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "internal/error.h"
#include "internal/hash.h"

enum record_kind {
    RECORD_OTHER,
    RECORD_SAMPLE,
    RECORD_MAP, /* MMAP and MMAP2 */
    RECORD_NAME,
    RECORD_FORK,
    RECORD_EXIT,
    RECORD_LOST, /* LOST, LOST_SAMPLES, and samples that the queue had to drop */
    RECORD_THROTTLE,
    RECORD_SWITCH,
    RECORD_DEFERRED_CHAIN, /* only in perf.data, whose source joins it to its samples */
};

/* The counters that a sample read: `length` entries, each with a 64-bit value at its start. */
struct record_counts {
    const uint8_t *entries;
    uint16_t length; /* 0 unless they were sampled along with their ids */
    uint8_t entry_size, id_offset;
};

/* Addresses, innermost first: the interrupted one, and then return addresses. */
struct record_chain {
    const uint8_t *entries; /* NULL when there are none */
    size_t length;
};

/* The arrays hold 64-bit words that may be misaligned: read them through a cursor. */
struct record_sample {
    uint64_t ip;
    uint64_t period; /* the attr's own when the sample carries none */
    struct record_chain kernel_chain, user_chain;
    bool has_chains;  /* the event samples them, though both may be empty */
    bool is_deferred; /* the user chain follows in a RECORD_DEFERRED_CHAIN with this cookie */
    uint64_t cookie;
    const uint8_t *registers; /* one per bit of register_mask; NULL when there are none */
    uint64_t register_mask;   /* 0 when the event does not sample registers */
    bool registers_are_32_bit;
    uint8_t precision;    /* the number of p modifiers; 2 or more if the kernel calls `ip` exact */
    const uint8_t *stack; /* the valid bytes only, from the stack pointer upward */
    size_t stack_size;
    bool stack_met_fault; /* the kernel had room for more, but could not read on */
    int32_t woken_tid;    /* with the next, only of a wake-up */
    bool in_interrupt;
    bool is_snapshot;     /* of a thread that was found blocked; it has only sp and ip */
    bool stack_shortened; /* the queue cut it under load */
    bool repeats_stack;   /* it is another event's share of the sample just before it */
    struct record_counts counts;
    /* The live source does not pass these on. */
    const uint8_t *branches; /* three words each: from, to, flags; the newest first */
    size_t branch_count;
};

struct record_map {
    uint64_t start, length, file_offset;
    const char *path;
    bool executable;
    uint32_t device_major, device_minor; /* these four are 0 when the record lacks them */
    uint64_t inode, inode_generation;
    uint8_t build_id[20];
    uint8_t build_id_size; /* 0 when unknown */
};

struct record {
    enum record_kind kind;
    uint32_t event;   /* the source's index of the event that wrote it, or NO_ID */
    uint64_t time;    /* 0 when it carries none */
    int32_t pid, tid; /* the task it is about, which is the child in a fork; else -1 */
    int32_t cpu;      /* -1 when unknown */
    bool in_kernel;   /* a sample taken, or a mapping made, outside user mode */
    bool in_guest;    /* its addresses are a virtual machine's, not the task's */
    union {
        struct record_sample sample;
        struct record_map map;
        struct {
            const char *text;
            bool by_exec;
        } name;
        struct {
            int32_t parent_pid, parent_tid;
        } fork;
        /*
         * A kernel LOST record counts records of any kind, and its event is the next one that
         * wrote to the ring, not necessarily the one that lost them.
         */
        struct {
            uint64_t count;
            /*
             * Live only. The kernel announces a loss with the ring's next record, which may never
             * come. So a tracking ring that was full is reported at once, with a count of 0:
             * records may be missing from `time` until this time, on CLOCK_MONOTONIC.
             */
            uint64_t gap_end;
            bool is_of_samples; /* from LOST_SAMPLES, which does name the event that lost them */
            bool by_queue;      /* dropped by the drain thread, so in none of the kernel's totals */
        } lost;
        struct {
            bool out, preempted;
            uint64_t runnable_time; /* where waits are sampled: spent waiting for a CPU lately */
        } context_switch;
        struct {
            uint64_t cookie;
            struct record_chain chain;
        } deferred;
    };
};

enum source_status {
    SOURCE_END,
    SOURCE_RECORD,
    SOURCE_IDLE, /* live sources only: there is no record yet */
};

/* A stage in the reading of a file. An implementation embeds this as its first member. */
struct record_source {
    /*
     * Gives the next record in time order. What it points to stays valid until the next call.
     * Returns an enum source_status, or a negative errno.
     */
    int (*next)(struct record_source *self, struct record *record, struct error *error);
};

#endif
