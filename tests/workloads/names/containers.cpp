// Is never run: it gives the symbolizers deep chains of inlined templates to agree on.
#include <algorithm>
#include <functional>
#include <map>
#include <vector>

namespace
{
struct Item {
    int key;
};
} // namespace

int main(int argc, char **argv)
{
    std::vector<Item> items(argc * 100);
    std::map<int, char *> seen;
    std::function<int(int)> count = [&](int key) { return int(seen.count(key)); };

    std::sort(items.begin(), items.end(), [](Item a, Item b) { return a.key > b.key; });
    for (Item item : items)
        seen[item.key] = argv[0];
    return count(argc);
}
