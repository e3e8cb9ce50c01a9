/*
 * ARMv7 cores and the events that each implements. Codes are the hardware's own, as written to
 * PMXEVTYPER; nothing here knows how a kernel encodes them.
 */
#ifndef PMC_EVENT_ARM_TABLES_H
#define PMC_EVENT_ARM_TABLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARM_IMPLEMENTER_ARM 0x41

/* Codes up to this one mean the same on every core that has them. */
#define ARM_LAST_ARCHITECTED 0x1d

enum arm_core_bit {
    ARM_A5 = 1 << 0,
    ARM_A7 = 1 << 1,
    ARM_A8 = 1 << 2,
    ARM_A9 = 1 << 3,
    ARM_A15 = 1 << 4,
    ARM_A17 = 1 << 5,
};

struct arm_core {
    const char *name;
    enum arm_core_bit bit;
    uint16_t part;     /* MIDR bits 15:4 */
    unsigned counters; /* beside the cycle counter */
    bool filters_modes;
};

struct arm_event {
    uint8_t code;
    uint8_t cores; /* the arm_core_bit of each that implements it */
    const char *name;
    const char *description;
};

/* What comes closest to an architected event on cores that lack it. */
struct arm_substitute {
    uint8_t cores;
    uint8_t missing;
    uint8_t instead;
};

/* Each ends with a zeroed entry. Events are in order of code for any one core. */
extern const struct arm_core arm_cores[];
extern const struct arm_event arm_events[];
extern const struct arm_substitute arm_substitutes[];

#endif
