/* Lines of /proc/PID/maps. */
#ifndef PMC_OS_MAPS_H
#define PMC_OS_MAPS_H

#include <stdbool.h>
#include <stdint.h>

struct maps_line {
    uint64_t start, end, file_offset, inode;
    uint32_t device_major, device_minor;
    bool readable, executable;
    const char *path; /* within the line; "" for anonymous memory */
};

/* Cuts the line at its newline. False when it is not a mapping. */
bool maps_parse(char *line, struct maps_line *mapping);

#endif
