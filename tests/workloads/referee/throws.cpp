// Throws through destructors, catches, and throws again.
#include <stdexcept>

#include "../workload.h"

static volatile long sink;

struct guard {
    KEEP ~guard()
    {
        sink = sink + 1;
    }
};

KEEP static void descend(int levels)
{
    guard cleanup;

    if (levels == 0)
        throw std::runtime_error("from the bottom");
    descend(levels - 1);
}

KEEP static void passes_it_on()
{
    try {
        descend(1);
    } catch (const std::logic_error &) {
        sink = 0;
    } catch (...) {
        throw;
    }
}

int main()
{
    try {
        passes_it_on();
    } catch (const std::exception &) {
        return 0;
    }
    return 1;
}
