/* `list --core`: an ARMv7 core's table, on any host. */
#ifndef PMC_CLI_LIST_CORE_H
#define PMC_CLI_LIST_CORE_H

#include <stdbool.h>

/* `pattern` may be NULL. Returns an exit status. */
int list_core(const char *name, const char *pattern, bool json);

#endif
