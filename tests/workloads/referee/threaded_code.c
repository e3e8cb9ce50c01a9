/* An interpreter whose handlers jump to each other, under a caller that keeps a frame pointer. */
#include <alloca.h>

#include "../workload.h"

static volatile long sink;

KEEP static long leaf(const volatile char *bytes)
{
    return bytes[0] + sink;
}

KEEP static long interpret(const char *code)
{
    static const void *const handlers[] = {&&add, &&multiply, &&stop};
    long value = 0;

    goto *handlers[*code++ - '0'];
add:
    value += leaf(code);
    goto *handlers[*code++ - '0'];
multiply:
    value *= 3;
    goto *handlers[*code++ - '0'];
stop:
    return value;
}

int main(int count, char **arguments)
{
    char *bytes = alloca((size_t)count * 16);

    bytes[0] = arguments[0][0];
    for (int round = 0; round < 60; round++)
        sink = interpret("010101012") + leaf(bytes);
    return 0;
}
