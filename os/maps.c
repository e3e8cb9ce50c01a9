#include "os/maps.h"

#include <stdlib.h>
#include <string.h>

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH" */
bool maps_parse(char *line, struct maps_line *mapping)
{
    char *at;

    line[strcspn(line, "\n")] = 0;
    mapping->start = strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    mapping->end = strtoull(at + 1, &at, 16);
    if (strlen(at) < sizeof(" rwxp"))
        return false;
    mapping->readable = at[1] == 'r';
    mapping->executable = at[3] == 'x';
    mapping->file_offset = strtoull(at + sizeof(" rwxp"), &at, 16);
    mapping->device_major = (uint32_t)strtoul(at, &at, 16);
    if (*at != ':')
        return false;
    mapping->device_minor = (uint32_t)strtoul(at + 1, &at, 16);
    mapping->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    mapping->path = strncmp(at, "[anon:", 6) == 0 ? "" : at;
    return true;
}
