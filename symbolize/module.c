#include "symbolize/module.h"

#include <unistd.h>

#include "symbolize/binary_names.h"
#include "symbolize/jit/jit.h"
#include "symbolize/kernel/kernel.h"
#include "symbolize/locate/mapped_file.h"

struct module {
    uint32_t index;
    enum module_kind kind;
    struct wanted_file file;
    struct module_log log;

    /* At most one of these is set. */
    struct binary *binary;
    struct jit *jit;
    struct kernel *kernel; /* borrowed */

    const struct image *image; /* the binary's, or NULL */
    struct stat opened;        /* of this module's own file; a shared image may be another's */
    bool seeks_debug_files;    /* on first use */
    char path[];
};

struct module *module_new(struct locator *locator, uint32_t index, const char *path,
                          const struct file_identity *identity)
{
    struct module *module = calloc(1, sizeof(*module) + strlen(path) + 1);

    if (!module)
        return NULL;
    memcpy(module->path, path, strlen(path) + 1);
    module->index = index;
    module->kind = MODULE_UNKNOWN;
    module->log =
        (struct module_log){file_base_name(module->path), .out_of_memory = &locator->out_of_memory};
    module->file = (struct wanted_file){locator, &module->log, module->path, .identity = *identity};
    build_id_format(identity->build_id, identity->build_id_size, module->file.build_id);
    return module;
}

void module_free(struct module *module)
{
    if (!module)
        return;
    binary_release(module->binary);
    jit_free(module->jit);
    log_free(&module->log);
    free(module);
}

static enum module_kind kind_of_file(const struct module *module)
{
    const char *name = module_name(module);
    const char *suffix = strstr(name, ".so");
    GElf_Ehdr header;
    bool has_header = module->image && gelf_getehdr(module->image->elf, &header);

    if (has_header && header.e_type == ET_EXEC)
        return MODULE_PROGRAM;
    if (name[0] == '[' || (suffix && (!suffix[3] || suffix[3] == '.')))
        return MODULE_LIBRARY;
    return !has_header || header.e_entry ? MODULE_PROGRAM : MODULE_LIBRARY;
}

/* The kernel puts the names of its own mappings in brackets. Only the vDSO is an ELF image. */
static bool can_have_image(const struct module *module)
{
    return module->path[0] != '[' || strcmp(module->path, "[vdso]") == 0;
}

int module_open(struct module *module, struct binary_store *store,
                const struct module_request *request)
{
    bool is_live = request && module->file.locator->search.targets_are_live;
    int root = is_live ? file_foreign_root(request->pid) : -1;
    struct image *image =
        can_have_image(module) ? locate_mapped_file(&module->file, request, root) : NULL;

    if (image) {
        module->opened = image->status;
        memcpy(module->file.build_id, image->build_id, sizeof(image->build_id));
    }
    module->binary = binary_get(store, &module->file, image);
    module->image = module->binary ? module->binary->image : NULL;
    module->kind = kind_of_file(module);
    /* An earlier recording has ELF addresses, so a debug file is of use even without the file. */
    module->seeks_debug_files = module->image || !request;
    if (root >= 0) {
        /* Another root goes away with its last process, so this cannot wait. */
        if (module->image)
            binary_seek_debug_files(module->binary, &module->file, root);
        module->seeks_debug_files = false;
        close(root);
    }
    return module->binary ? 0 : -ENOMEM;
}

int module_reopen(struct module *module, struct binary_store *store, const char *build_id,
                  uint64_t code_checksum)
{
    /* It becomes part of paths, and a recording can hold anything. */
    snprintf(module->file.build_id, sizeof(module->file.build_id), "%.*s",
             (int)(strspn(build_id, "0123456789abcdef") & ~(size_t)1), build_id);
    module->file.code_checksum = code_checksum;
    return module_open(module, store, NULL);
}

int module_open_jit(struct module *module, int32_t pid)
{
    module->kind = MODULE_JIT;
    module->jit = jit_new(module->file.locator, &module->log, pid);
    return module->jit ? 0 : -ENOMEM;
}

void module_open_kernel(struct module *module, struct kernel *kernel)
{
    module->kind = MODULE_KERNEL;
    module->kernel = kernel;
}

bool module_is_outdated(struct module *module, const struct module_request *request)
{
    if (module->jit)
        return jit_is_outdated(module->jit);
    if (!module->file.locator->search.targets_are_live || !can_have_image(module))
        return false;
    /* A file that was out of reach through one process may be within reach through the next. */
    return !module->image || mapped_file_was_rewritten(&module->file, &module->opened, request);
}

const struct wanted_file *module_file(const struct module *module)
{
    return &module->file;
}

uint32_t module_index(const struct module *module)
{
    return module->index;
}

enum module_kind module_kind(const struct module *module)
{
    return module->kind;
}

enum arch module_arch(const struct module *module)
{
    return module->image ? module->image->arch : ARCH_UNKNOWN;
}

const char *module_path(const struct module *module)
{
    return module->path;
}

const char *module_name(const struct module *module)
{
    return module->log.name;
}

const char *module_build_id(const struct module *module)
{
    return module->file.build_id;
}

uint64_t module_code_checksum(const struct module *module)
{
    return module->image && !module->image->build_id[0] ? image_code_checksum(module->image) : 0;
}

const char *module_problem(const struct module *module)
{
    return module->log.problem ? module->log.problem : "";
}

const struct notices *module_notices(struct module *module)
{
    if (module->binary)
        log_check(&module->log,
                  notices_add_all(&module->log.notices, &module->binary->log.notices));
    return &module->log.notices;
}

bool module_is_file(const struct module *module)
{
    return module->kind == MODULE_PROGRAM || module->kind == MODULE_LIBRARY;
}

bool module_has_file_offsets(const struct module *module)
{
    return !module->image && module_is_file(module);
}

uint64_t module_address(const struct module *module, uint64_t runtime_address, uint64_t file_offset)
{
    if (!module->image)
        return module_has_file_offsets(module) ? file_offset : runtime_address;
    vec_for_each(segment, &module->image->segments)
        if (file_offset - segment->offset < segment->size)
            return file_offset - segment->offset + segment->address;
    return file_offset;
}

Elf *module_elf(struct module *module)
{
    return module->image ? module->image->elf : NULL;
}

struct binary *module_binary(struct module *module)
{
    if (module->seeks_debug_files)
        binary_seek_debug_files(module->binary, &module->file, -1);
    module->seeks_debug_files = false;
    return module->binary;
}

Dwarf *module_dwarf(struct module *module)
{
    return module->binary ? binary_debug_frame(module_binary(module)) : NULL;
}

const uint8_t *module_bytes(struct module *module, uint64_t address, size_t *size)
{
    struct cursor bytes = {0};

    if (module->image)
        bytes = image_bytes_at(module->image, address);
    *size = bytes.left;
    return bytes.left ? bytes.at : NULL;
}

bool module_section(const struct module *module, const char *name, GElf_Shdr *header)
{
    return module->image && image_section(module->image, name, header);
}

uint64_t module_symbol_value(const struct module *module, const char *name)
{
    return module->image ? image_symbol_value(module->image, name) : 0;
}

struct go_table module_go_table(const struct module *module)
{
    return module->image ? go_table_of(module->image) : (struct go_table){0};
}

bool module_symbol_range(struct module *module, uint64_t address, struct code_range *range)
{
    struct binary *binary = module_binary(module);
    const struct span *span = binary ? binary_symbol_at(binary, address) : NULL;

    if (span)
        *range = (struct code_range){span->start, span_end(span),
                                     binary->symbols.all.items[span->id].is_thumb};
    return span;
}

const char *module_function_name(struct module *module, uint64_t address)
{
    if (module->kernel)
        return kernel_function_name(module->kernel, address);
    if (module->jit)
        return jit_name(module->jit, address);
    return module->binary ? binary_function_name(module_binary(module), address) : NULL;
}

void module_finish_names(struct module *module, struct progress *progress)
{
    if (module->jit)
        jit_finish(module->jit);
    else if (module->file.locator->search.use_debuginfod &&
             (module->image || module->seeks_debug_files))
        binary_fetch_debug_files(module_binary(module), &module->file, progress);
}
