// usage: much_inlining ROUNDS. Standard containers and algorithms, nearly all of them inlined.
// Compiling it is a workload too, heavy on templates.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>
#include <random>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

static size_t one_round(unsigned seed)
{
    std::mt19937 random(seed);
    std::vector<std::pair<unsigned, std::string>> rows(30000);
    std::map<std::string, unsigned> ordered;
    std::unordered_map<unsigned, std::vector<size_t>> groups;
    const std::regex pattern("(1+|2[0-5])+[3-9]*7");

    std::generate(rows.begin(), rows.end(), [&] {
        return std::make_pair(static_cast<unsigned>(random() % 5000), std::to_string(random()));
    });
    std::sort(rows.begin(), rows.end());
    for (const auto &[key, name] : rows) {
        ordered[name.substr(0, 4)] += key;
        groups[key].push_back(name.size());
    }
    return std::accumulate(ordered.begin(), ordered.end(), groups.size(),
                           [&](size_t sum, const auto &entry) {
                               return sum + std::regex_search(entry.first, pattern);
                           });
}

int main(int argc, char **argv)
try {
    size_t sum = 0;

    for (long round = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1; round > 0; round--)
        sum += one_round(round);
    return sum == 0;
} catch (...) {
    return 1;
}
