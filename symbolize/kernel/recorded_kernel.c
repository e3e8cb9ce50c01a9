#include "symbolize/kernel/recorded_kernel.h"

#include <inttypes.h>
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

static FILE *list_vmlinux(const char *path)
{
    struct buffer text = {0};
    struct image *image;

    if (image_open(AT_FDCWD, path, LINKS_FOLLOWED, 0, &image))
        return NULL;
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

/* The directories that the user gave, and then the usual ones. False after the last. */
static bool directory_at(const struct module_search *search, size_t number, char path[PATH_MAX])
{
    static const char *const usual[] = {"/usr/lib/debug", "/"};
    size_t given = search->debug_dir_count + (search->symfs != NULL);

    if (number < given)
        snprintf(path, PATH_MAX, "%s", module_search_directory(search, number));
    else if (number == given)
        snprintf(path, PATH_MAX, "%s/.debug", getenv("HOME") ? getenv("HOME") : "");
    else if (number - given <= ARRAY_COUNT(usual))
        snprintf(path, PATH_MAX, "%s", usual[number - given - 1]);
    return number <= given + ARRAY_COUNT(usual);
}

static bool is_that_build(const char *path, const char *build_id)
{
    struct image *image;
    bool is_same;

    if (image_open(AT_FDCWD, path, LINKS_FOLLOWED, 0, &image))
        return false;
    is_same = image_has_build_id(image, build_id);
    image_free(image);
    return is_same;
}

bool recorded_kernel_find_vmlinux(const char *build_id, const char *release,
                                  const struct module_search *search, char path[PATH_MAX])
{
    static const char *const by_id[] = {"/elf", ".debug", ""};
    static const char *const by_release[] = {"%s/vmlinux",
                                             "%s/vmlinux-%s",
                                             "%s/boot/vmlinux-%s",
                                             "%s/usr/lib/debug/boot/vmlinux-%s",
                                             "%s/lib/modules/%s/vmlinux",
                                             "%s/lib/modules/%s/build/vmlinux"};
    char directory[PATH_MAX];

    /* Both become part of paths, and a recording can hold anything. */
    if (strlen(build_id) < 2 || build_id[strspn(build_id, "0123456789abcdef")])
        return false;
    release = strchr(release, '/') ? "" : release;
    for (size_t number = 0; directory_at(search, number, directory); number++) {
        for (size_t i = 0; i < ARRAY_COUNT(by_id) + ARRAY_COUNT(by_release); i++) {
            if (i < ARRAY_COUNT(by_id))
                snprintf(path, PATH_MAX, "%s/.build-id/%.2s/%s%s", directory, build_id,
                         build_id + 2, by_id[i]);
            else
                snprintf(path, PATH_MAX, by_release[i - ARRAY_COUNT(by_id)], directory, release);
            if (is_that_build(path, build_id))
                return true;
        }
    }
    return false;
}

FILE *recorded_kernel_symbols(const struct recorded_kernel *kernel,
                              const struct module_search *search)
{
    const char *id = kernel->build_id;
    char directory[PATH_MAX], path[PATH_MAX];
    FILE *table = NULL;

    if (!id[0] || !kernel->anchor_address)
        return NULL;
    /* A copy of kallsyms holds no build id, so it is trusted only under that id in perf's cache. */
    for (size_t number = 0; !table && directory_at(search, number, directory); number++) {
        snprintf(path, sizeof(path), "%s/.build-id/%.2s/%s/kallsyms", directory, id, id + 2);
        table = open_kallsyms(path);
    }
    if (!table && recorded_kernel_find_vmlinux(id, "", search, path))
        table = list_vmlinux(path);
    return table || !kernel->is_running_build ? table : procfs_open(KALLSYMS_PATH);
}

void running_kernel_build_id(char id[BUILD_ID_TEXT_BYTES])
{
    FILE *file = procfs_open("/sys/kernel/notes");
    uint8_t bytes[4096];
    struct cursor notes = cursor_over(bytes, file ? fread(bytes, 1, sizeof(bytes), file) : 0);

    if (file)
        fclose(file);
    build_id_from_notes(notes, id);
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
