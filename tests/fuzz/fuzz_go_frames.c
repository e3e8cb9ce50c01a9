/* Input: a Go function table, in which a few addresses are looked up for each architecture. */
#include "symbolize/unwind/rules/file_rules.h"
#include "symbolize/unwind/rules/go.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (enum arch id = ARCH_UNKNOWN + 1; id < ARCH_COUNT; id++) {
        const struct architecture *architecture = file_rules.architecture_of(id);
        struct go_table table = go_table_read(cursor_over(data, size), architecture->word_size);

        for (uint64_t offset = 0; offset < 256; offset += 19) {
            struct site site = {.architecture = architecture,
                                .address = table.text_start + offset,
                                .is_caller = true};
            struct rule rule = {0};

            if (go_find_rule(&table, &site, &rule) && rule.kind == RULE_NONE)
                abort();
        }
    }
    return 0;
}
