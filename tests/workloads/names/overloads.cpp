// Spends an equal share of its time in each function that calls burn_ms; twice that in `both`.
#include <utility>

#include "../workload.h"

constexpr long share_ms = 30;

namespace shapes
{
struct Point {
    KEEP void operator<<(const Point &) const
    {
        burn_ms(share_ms);
    }
};

KEEP void area(int)
{
    burn_ms(share_ms);
}

KEEP void area(double)
{
    burn_ms(share_ms);
}

// Local to the file, so GCC describes them without a mangled name.
ALWAYS_INLINE void scale(unsigned long, const Point *)
{
    burn_ms(share_ms);
}

ALWAYS_INLINE void scale(float &&, int (*)(char))
{
    burn_ms(share_ms);
}
} // namespace shapes

namespace
{
template <typename T> inline __attribute__((always_inline)) void both(T)
{
    burn_ms(share_ms);
}
} // namespace

template <int... Numbers> KEEP void lengthy(std::integer_sequence<int, Numbers...>)
{
    burn_ms(share_ms);
}

int main()
{
    void (*volatile out_of_line)(long) = both<long>;
    auto lambda = [](int) __attribute__((noinline))
    {
        burn_ms(share_ms);
    };

    shapes::Point() << shapes::Point();
    shapes::area(1);
    shapes::area(1.0);
    shapes::scale(1UL, nullptr);
    shapes::scale(1.0F, nullptr);
    both(1L);
    out_of_line(1);
    lambda(1);
    lengthy(std::make_integer_sequence<int, 400>());
    return 0;
}
