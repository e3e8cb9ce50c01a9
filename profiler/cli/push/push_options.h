/* The options that `push` and `record --push` share. */
#ifndef PMC_CLI_PUSH_OPTIONS_H
#define PMC_CLI_PUSH_OPTIONS_H

#include "profiler/cli/common/cli.h"
#include "profiler/push/labels.h"
#include "profiler/push/store.h"

struct push_options {
    struct store_options store;
    struct labels labels;
};

enum {
    OPTION_PUSH = 0x1200,
    OPTION_LABEL,
    OPTION_CREDENTIALS,
    OPTION_TENANT,
};

// clang-format off
#define PUSH_LONG_OPTIONS                                         \
    {"label", required_argument, NULL, OPTION_LABEL},             \
    {"credentials", required_argument, NULL, OPTION_CREDENTIALS}, \
    {"tenant", required_argument, NULL, OPTION_TENANT}
// clang-format on

#define PUSH_HELP                                                                        \
    "      --label KEY=VALUE   label the uploads; service_name=NAME names the service\n" \
    "      --credentials FILE  the store's USER:PASSWORD or token; or set\n"             \
    "                          " CREDENTIALS_VARIABLE "\n"                               \
    "      --tenant ID         the tenant, in a store that has several\n"

static inline bool is_push_option(int option)
{
    return option >= OPTION_PUSH && option <= OPTION_TENANT;
}

/* Returns false for any other option, and for a bad value, which it reports. */
bool push_options_take(int option, const char *value, struct push_options *options);
void push_options_free(struct push_options *options);

#endif
