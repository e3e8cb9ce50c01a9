#include "symbolize/mappings.h"

#include <limits.h>

#include "os/maps.h"
#include "os/procfs.h"
#include "symbolize/elf/placement.h"
#include "symbolize/locate/process_image.h"

#define PAGE_BYTES UINT64_C(4096)
#define COMPARED_BYTES 256
#define COMPARED_PLACES 8
/* Segments that are aligned to huge pages can lie this far apart. */
#define MAX_GAP (4 << 20)

enum likeness {
    CANNOT_TELL,
    SAME_CODE,
    OTHER_CODE,
};

/* A few places decide, and by majority, since a debugger or the program may have patched some. */
static enum likeness compare_with_process(const struct mapping *mapping, int32_t pid)
{
    static const uint8_t zeros[COMPARED_BYTES];
    const struct image *image = module_image(mapping->module);
    int balance = 0;
    int votes = 0;

    for (uint64_t i = 0; i < COMPARED_PLACES; i++) {
        uint64_t into = (mapping->end - mapping->start) / COMPARED_PLACES * i;
        struct cursor file =
            image_bytes_at_offset(image, mapping->file_offset + into, COMPARED_BYTES);
        uint8_t memory[COMPARED_BYTES];

        /* Zeros are padding, or memory that has not been filled yet. */
        if (file.failed ||
            process_read(pid, mapping->start + into, memory, sizeof(memory)) != sizeof(memory) ||
            memcmp(memory, zeros, sizeof(memory)) == 0)
            continue;
        votes++;
        balance += memcmp(memory, file.at, sizeof(memory)) == 0 ? 1 : -1;
    }
    return !votes ? CANNOT_TELL : balance >= 0 ? SAME_CODE : OTHER_CODE;
}

/* Cuts a mapping to the code segment that it starts in. False when there is none. */
static bool cut_to_code(struct mapping *mapping)
{
    const struct image *image = module_image(mapping->module);
    uint64_t size = image ? image_code_from(image, mapping->file_offset) : 0;

    if (size < mapping->end - mapping->start)
        mapping->end = mapping->start + size;
    return size;
}

/*
 * Whether the memory from `start` holds code of the file that was mapped there, or just before.
 * Nothing reports munmap, so a library may be gone, and needs proof. A program is never unloaded.
 */
static bool find_moved_code(const struct module_set *set, const struct address_space *space,
                            int32_t pid, uint64_t start, uint64_t end, struct mapping *moved)
{
    const struct mapping *old = address_space_find(space, start);

    if (!old || !module_has_image(old->module))
        old = address_space_find(space, start - 1);
    if (!old)
        return false;
    *moved = (struct mapping){start, end, old->file_offset + (start - old->start), old->module};
    if (!cut_to_code(moved))
        return false;

    enum likeness likeness =
        module_set_is_live(set) ? compare_with_process(moved, pid) : CANNOT_TELL;
    return likeness == SAME_CODE ||
           (likeness == CANNOT_TELL && module_kind(old->module) == MODULE_PROGRAM);
}

/* Tries each segment that `file`, a mapping of any kind, may be of, to learn where the code is. */
static int restore_beside(struct module_set *set, struct address_space *space, int32_t pid,
                          const struct maps_line *file, const struct maps_line *anonymous)
{
    struct module_request request = {
        .path = file->path,
        .identity = {.device_major = file->device_major,
                     .device_minor = file->device_minor,
                     .inode = file->inode},
        .pid = pid,
        .start = file->start,
        .end = file->end,
    };
    struct module *module = module_set_get(set, &request);
    const struct image *image = module ? module_image(module) : NULL;

    if (!image)
        return module ? 0 : -ENOMEM;
    vec_for_each(mapped, &image->segments) {
        uint64_t bias = file->start - (file->file_offset - mapped->offset + mapped->address);

        if (file->file_offset < (mapped->offset & -PAGE_BYTES) ||
            file->file_offset >= mapped->offset + mapped->size)
            continue;
        vec_for_each(code, &image->segments) {
            uint64_t first = (code->address & -PAGE_BYTES) + bias;
            uint64_t start = first > anonymous->start ? first : anonymous->start;
            struct mapping moved = {start, anonymous->end,
                                    start - bias - code->address + code->offset, module};

            if (code->is_code && start < anonymous->end &&
                start - bias < code->address + code->size && cut_to_code(&moved) &&
                compare_with_process(&moved, pid) == SAME_CODE && address_space_map(space, &moved))
                return -ENOMEM;
        }
    }
    return 0;
}

/* Code that was moved before we attached has left no mapping, but lies beside its file's others. */
static int restore_moved_code(struct module_set *set, struct address_space *space, int32_t pid)
{
    FILE *maps = procfs_open("/proc/%d/maps", pid);
    char lines[2][PATH_MAX + 128];
    struct maps_line file = {0}, anonymous = {0}, at;
    int turn = 0; /* the other line holds the path of `file` */
    int result = 0;

    while (maps && !result && fgets(lines[turn], sizeof(lines[turn]), maps)) {
        if (!maps_parse(lines[turn], &at))
            continue;
        if (at.executable && (!at.inode || strstr(at.path, " (deleted)"))) {
            anonymous = at;
            if (file.inode && at.start - file.end <= MAX_GAP)
                result = restore_beside(set, space, pid, &file, &anonymous);
        } else if (at.inode && at.readable) {
            file = at;
            turn = !turn;
            if (anonymous.end && at.start - anonymous.end <= MAX_GAP)
                result = restore_beside(set, space, pid, &file, &anonymous);
            anonymous.end = 0;
        }
    }
    if (maps)
        fclose(maps);
    return result;
}

static struct jit *jit_in(const struct address_space *space)
{
    const struct mapping *mapping = address_space_next(space, 0, MAPPING_OF_JIT);

    return mapping ? module_jit(mapping->module) : NULL;
}

/* Where a 64-bit JVM has the table that describes it, or 0. */
static uint64_t find_vm_structs(const struct mapping *code)
{
    const struct image *image = module_image(code->module);
    uint64_t value =
        image && image->arch == ARCH_X86_64 ? image_exported_value(image, "gHotSpotVMStructs") : 0;
    uint64_t inside = code->start + (code->end - code->start) / 2;

    return value && image_code_from(image, code->file_offset + inside - code->start)
               ? value + inside - mapping_module_address(code, inside)
               : 0;
}

static void find_runtime(struct jit *jit, const struct address_space *space)
{
    const struct mapping *mapping = address_space_next(space, 0, MAPPING_OF_RUNTIME);
    enum runtime runtime = mapping ? module_runtime(mapping->module) : RUNTIME_NONE;

    if (runtime != RUNTIME_NONE)
        jit_set_runtime(jit, runtime, runtime == RUNTIME_JVM ? find_vm_structs(mapping) : 0);
}

/* The start of the first mapping past `address` whose code may have been moved; at most `limit`. */
static uint64_t next_movable(const struct module_set *set, const struct address_space *space,
                             uint64_t address, uint64_t limit)
{
    enum mapping_class class = module_set_is_live(set) ? MAPPING_OF_ELF : MAPPING_OF_PROGRAM;
    const struct mapping *next = address_space_next(space, address, class);

    if (next && next->start <= address)
        next = address_space_next(space, next->end, class);
    return next && next->start < limit ? next->start : limit;
}

static int add_generated(struct module_set *set, struct address_space *space,
                         const struct module_request *request, struct mapping mapping)
{
    if (request->is_from_proc && !jit_in(space) && restore_moved_code(set, space, request->pid))
        return -ENOMEM;
    while (mapping.start < request->end) {
        struct mapping moved;

        if (find_moved_code(set, space, request->pid, mapping.start, request->end, &moved)) {
            if (address_space_map(space, &moved))
                return -ENOMEM;
            mapping.start = moved.end;
            continue;
        }
        /* Whole huge pages may begin before the code does. */
        mapping.end = next_movable(set, space, mapping.start, request->end);
        if (address_space_map(space, &mapping))
            return -ENOMEM;
        mapping.start = mapping.end;
    }
    return 0;
}

int mappings_add(struct module_set *set, struct address_space *space,
                 const struct module_request *request)
{
    struct module *module = module_set_get(set, request);

    if (!module)
        return -ENOMEM;

    struct mapping mapping = {request->start, request->end,
                              request->file_offset + module_offset_shift(module), module};
    struct jit *jit = module_jit(module);
    int result =
        jit ? add_generated(set, space, request, mapping) : address_space_map(space, &mapping);

    /* A list of existing mappings may give the runtime's own file after its generated code. */
    if (!jit && module_kind(module) == MODULE_LIBRARY && module_runtime(module) != RUNTIME_NONE)
        jit = jit_in(space);
    if (jit && jit_runtime(jit) == RUNTIME_NONE)
        find_runtime(jit, space);
    return result;
}
