/*
 * The input is a program: its symbols, stubs, unwind ranges, debug information and the marks of
 * CPython are all read. It is also searched as an archive.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "profiler/resolve/python/interpreter.h"
#include "symbolize/bounds/function_bounds.h"
#include "symbolize/dwarf/sources.h"
#include "symbolize/elf/archive.h"
#include "symbolize/module_set.h"
#include "tests/fuzz/fuzz.h"

#define ADDRESS_COUNT 256
#define ADDRESS_STEP 7

static int read_frames(struct source_receiver *self, size_t index, const struct source_line *frames,
                       size_t count)
{
    (void)self;
    if (index >= ADDRESS_COUNT || !count || !frames[count - 1].function || !frames[0].file)
        abort();
    return 0;
}

static void name_addresses(struct module *module)
{
    struct source_receiver receiver = {read_frames};
    uint64_t addresses[ADDRESS_COUNT];
    struct code_range range;

    for (size_t i = 0; i < ADDRESS_COUNT; i++) {
        addresses[i] = i * ADDRESS_STEP;
        module_function_name(module, addresses[i]);
        if (module_function_range(module, addresses[i], &range) &&
            (addresses[i] < range.start || addresses[i] >= range.end))
            abort();
    }
    module_code_checksum(module);
    python_interpreter_find(&(struct python_interpreter){0}, module);
    module_dwarf(module);
    module_find_sources(module, addresses, ADDRESS_COUNT, &receiver, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("program", MFD_CLOEXEC);
    char path[32];

    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

    struct module_set *set = module_set_new(&(struct module_search){.kernel_is_ours = true});
    struct module *module =
        set ? module_set_get(set, &(struct module_request){.path = path}) : NULL;
    if (module)
        name_addresses(module);
    module_set_free(set);

    struct archive_member member;
    require(!archive_find_member(fd, size, &member) ||
            (member.offset < size && !strchr(member.name, '/')));
    close(fd);
    return 0;
}
