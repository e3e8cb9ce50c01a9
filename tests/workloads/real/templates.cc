// Work for a C++ compiler: the library's heaviest templates, and a deep recursive instantiation.
#include <array>
#include <map>
#include <regex>
#include <variant>

template <int N> struct Chain {
    using Next = Chain<N - 1>;
    static constexpr long value = Next::value + sizeof(std::tuple<Next *, std::array<char, N>>);
};
template <> struct Chain<0> {
    static constexpr long value = 0;
};

long work(const std::string &text, const std::map<int, std::variant<int, std::string>> &map)
{
    return std::regex_search(text, std::regex("a+b")) + Chain<200>::value + (map == map);
}
