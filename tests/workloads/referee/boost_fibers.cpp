// Two Boost.Context fibers that take turns, each on a stack with a guard page.
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include "../workload.h"

using boost::context::fiber;

static volatile long sink;

KEEP static void descend(int levels, fiber &scheduler)
{
    if (levels)
        descend(levels - 1, scheduler);
    else
        scheduler = std::move(scheduler).resume();
    sink = sink + 1;
}

KEEP static fiber work(fiber &&scheduler)
{
    for (int round = 0; round < 20; round++)
        descend(round % 3, scheduler);
    return std::move(scheduler);
}

int main()
{
    boost::context::protected_fixedsize_stack stacks(65536);
    fiber first(std::allocator_arg, stacks, work), second(std::allocator_arg, stacks, work);

    while (first && second) {
        first = std::move(first).resume();
        second = std::move(second).resume();
    }
}
