#include "profiler/resolve/python/launchers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "profiler/target/launch.h"
#include "symbolize/elf/image.h"

static bool is_telling_import(const char *name)
{
    static const char *const starts[] = {"Py_",    "execv", "execl",  "fexecve",  "posix_spawn",
                                         "system", "popen", "dlopen", "libpython"};

    for (size_t i = 0; i < ARRAY_COUNT(starts); i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static bool program_may_start_python(const char *path)
{
    struct image *image;

    if (image_open(AT_FDCWD, path, LINKS_FOLLOWED, 0, &image))
        return true;

    /* A static program does not show what it calls. */
    struct cursor names = image_section_bytes(image, ".dynstr");
    bool may = names.left <= 1;
    while (!may && names.left)
        may = is_telling_import(cursor_string(&names));
    image_free(image);
    return may;
}

bool target_may_start_python(const struct target_spec *spec)
{
    char path[PATH_MAX];

    if (spec->system_wide || spec->cpu_list || spec->tids.count || target_spec_searches(spec))
        return false;
    vec_for_each(pid, &spec->pids) {
        snprintf(path, sizeof(path), "/proc/%" PRId32 "/exe", *pid);
        if (program_may_start_python(path))
            return true;
    }
    return !spec->pids.count && spec->command && launch_find_program(spec->command[0], path) &&
           program_may_start_python(path);
}
