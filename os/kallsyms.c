#include "os/kallsyms.h"

#include "os/procfs.h"

/* "ADDRESS TYPE NAME", then a tab and "[MODULE]" unless the symbol is the kernel's own. */
bool kallsyms_next(FILE *file, struct kallsyms_line *line)
{
    while (fgets(line->text, sizeof(line->text), file)) {
        char *rest;

        line->address = strtoull(line->text, &rest, 16);
        if (strnlen(rest, 4) < 4)
            continue;
        line->is_code = strchr("tTwW", rest[1]);
        rest += 3;
        line->name = strsep(&rest, "\t\r\n");
        line->module = rest && rest[0] == '[' ? strsep(&rest, "\r\n") : NULL;
        return true;
    }
    return false;
}

uint64_t kallsyms_address_of(const char *name)
{
    FILE *file = procfs_open(KALLSYMS_PATH);
    struct kallsyms_line line;
    bool is_found = false;

    if (!file)
        return 0;
    while (!is_found && kallsyms_next(file, &line))
        is_found = strcmp(line.name, name) == 0;
    fclose(file);
    return is_found ? line.address : 0;
}
