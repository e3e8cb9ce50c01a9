/* For tests that find this program's own code through /proc, as the recorder would. */
#ifndef PMC_TESTS_RECORD_OWN_MAPS_H
#define PMC_TESTS_RECORD_OWN_MAPS_H

#include <unistd.h>

#include "os/maps.h"
#include "os/procfs.h"
#include "tests/unit/unit.h"

static inline void need_own_maps(void)
{
    FILE *file = procfs_open("/proc/%d/task/%d/maps", getpid(), getpid());
    uint64_t code = (uintptr_t)need_own_maps;
    bool is_found = false;
    char line[4096];

    assert_non_null(file);
    for (struct maps_line mapping; !is_found && fgets(line, sizeof(line), file);)
        is_found = maps_parse(line, &mapping) && mapping.executable && mapping.start <= code &&
                   code < mapping.end;
    fclose(file);
    if (!is_found) {
        print_message("/proc shows an emulator's mappings, not this program's\n");
        skip();
    }
}

#endif
