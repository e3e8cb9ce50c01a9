#include "symbolize/elf/go_table.h"
#include "symbolize/names/symbols.h"

int symbols_add_go(struct symbols *symbols, const struct image *image)
{
    struct go_table table = go_table_of(image);
    struct go_function function;

    for (uint64_t number = 0; number < table.function_count; number++)
        if (go_table_function(&table, number, &function) &&
            symbols_add(symbols, function.start, function.end - function.start,
                        (struct symbol){.raw = function.name, .binding = STB_GLOBAL}))
            return -ENOMEM;
    return 0;
}
