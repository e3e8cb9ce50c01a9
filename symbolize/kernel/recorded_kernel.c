#include "symbolize/kernel/recorded_kernel.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "internal/buffer.h"
#include "os/kallsyms.h"
#include "os/procfs.h"

static void list_symbols(const struct image *image, struct buffer *text)
{
    GElf_Shdr header;
    Elf_Scn *section = image_section(image, ".symtab", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(image->elf, header.sh_link, symbol.st_name);
        bool is_function = GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
        uint64_t thumb_bit = is_function && image->arch == ARCH_ARM;
        GElf_Shdr home;

        if (name && name[0] && gelf_getshdr(elf_getscn(image->elf, symbol.st_shndx), &home) &&
            home.sh_flags & SHF_EXECINSTR)
            buffer_printf(text, "%" PRIx64 " T %.512s\n", symbol.st_value & ~thumb_bit, name);
    }
}

static FILE *open_vmlinux(const char *path, const char *build_id)
{
    struct buffer text = {0};
    struct image *image;

    if (image_open(AT_FDCWD, path, LINKS_FOLLOWED, 0, &image))
        return NULL;
    if (image_has_build_id(image, build_id))
        list_symbols(image, &text);
    image_free(image);

    FILE *table = text.size && !text.failed ? fmemopen(NULL, text.size + 1, "w+") : NULL;
    if (table) {
        fwrite(text.bytes, 1, text.size, table);
        rewind(table);
    }
    buffer_free(&text);
    return table;
}

static FILE *open_kallsyms(const char *path)
{
    struct stat status;
    int fd = file_open_regular(AT_FDCWD, path, LINKS_FOLLOWED, &status);
    FILE *table = fd >= 0 ? fdopen(fd, "r") : NULL;

    if (fd >= 0 && !table)
        close(fd);
    return table;
}

/* A copy of kallsyms holds no build id, so it is trusted only under that id in perf's cache. */
static FILE *search_directory(const char *directory, const char *below, const char *id)
{
    static const char *const by_id[] = {"/elf", ".debug", ""};
    char path[PATH_MAX];

    if (!directory)
        return NULL;
    snprintf(path, sizeof(path), "%s%s/.build-id/%.2s/%s/kallsyms", directory, below, id, id + 2);

    FILE *table = open_kallsyms(path);
    for (size_t i = 0; !table && i < ARRAY_COUNT(by_id); i++) {
        snprintf(path, sizeof(path), "%s%s/.build-id/%.2s/%s%s", directory, below, id, id + 2,
                 by_id[i]);
        table = open_vmlinux(path, id);
    }
    snprintf(path, sizeof(path), "%s%s/vmlinux", directory, below);
    return table ? table : open_vmlinux(path, id);
}

FILE *recorded_kernel_symbols(const struct recorded_kernel *kernel,
                              const struct module_search *search)
{
    const char *id = kernel->build_id;

    if (!id[0] || !kernel->anchor_address)
        return NULL;

    FILE *table = search_directory(search->symfs, "", id);
    for (size_t i = 0; !table && i < search->debug_dir_count; i++)
        table = search_directory(search->debug_dirs[i], "", id);
    if (!table)
        table = search_directory(getenv("HOME"), "/.debug", id);
    if (!table)
        table = search_directory("/usr/lib/debug", "", id);
    return table || !kernel->is_running_build ? table : procfs_open(KALLSYMS_PATH);
}

const char *recorded_kernel_module_at(const struct recorded_kernel *kernel, uint64_t address)
{
    vec_for_each(module, &kernel->modules) {
        /* Old versions of perf let the last module run on, over the core if that lies above. */
        bool is_core = module->start < kernel->anchor_address && address >= kernel->anchor_address;

        if (address >= module->start && address < module->end && !is_core)
            return module->name;
    }
    return NULL;
}
