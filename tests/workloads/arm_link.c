/*
 * One link of arm_chain's call chain, compiled once for each compiler, instruction set and kind of
 * table. Its functions are short, so most samples land in a prologue or an epilogue.
 * LINK_enter > _alloca > _doubles > _varargs > _large > _switch > _early > NEXT_enter, and any of
 * them may call LINK_leaf. LINK_tail lies between the last two only until it jumps.
 */
#include <alloca.h>
#include <stdarg.h>

#include "workload.h"

#ifndef LINK
#define LINK link
#define NEXT last
#endif

#define JOINED(prefix, suffix) prefix##_##suffix
#define NAME(prefix, suffix) JOINED(prefix, suffix)
#define OWN(suffix) NAME(LINK, suffix)

#define ESCAPE(value) __asm__ volatile("" : : "r"(value) : "memory")

int NAME(NEXT, enter)(int value);

KEEP int OWN(leaf)(int value)
{
    /* Enough live registers that even a leaf saves some. */
    __asm__ volatile("" : "+r"(value) : : "r4", "r5", "r8");
    return value & 1 ? value * 3 : value + 0x12345678;
}

KEEP int OWN(tail)(int value)
{
    return OWN(leaf)(OWN(leaf)(value));
}

/* Its first path needs no frame, so compilers move the prologue down. */
KEEP int OWN(early)(int value, int returns_at_once)
{
    if (returns_at_once)
        return value + 1;
    return NAME(NEXT, enter)(value) + OWN(tail)(value);
}

KEEP int OWN(switch)(int value)
{
    switch (value & 7) {
    case 0:
        value += OWN(leaf)(value);
        break;
    case 1:
        value ^= OWN(leaf)(value + 9);
        break;
    case 2:
        value *= 7;
        break;
    case 3:
        value -= OWN(leaf)(value * 5);
        break;
    case 4:
        value |= OWN(leaf)(value >> 1);
        break;
    case 5:
        value >>= 2;
        break;
    default:
        break;
    }
    return OWN(early)(value, 1) + OWN(early)(value, 0);
}

KEEP int OWN(large)(int value)
{
    char buffer[1100];

    buffer[0] = (char)value;
    ESCAPE(buffer);
    return OWN(switch)(value) + buffer[0];
}

KEEP int OWN(varargs)(int count, ...)
{
    va_list arguments;
    int sum = 0;

    va_start(arguments, count);
    while (count--)
        sum += va_arg(arguments, int);
    va_end(arguments);
    return OWN(large)(sum) + sum;
}

KEEP int OWN(doubles)(int value, double a, double b)
{
    return (int)(a * (OWN(varargs)(2, value, 1) & 0xff) + b);
}

KEEP int OWN(alloca)(int value)
{
    char *bytes = alloca(8 + (value & 0x38));

    bytes[0] = (char)value;
    ESCAPE(bytes);
    return OWN(doubles)(value, value & 3, 2.5) + bytes[0];
}

KEEP int OWN(enter)(int value)
{
    return OWN(alloca)(OWN(leaf)(value)) + 1;
}
