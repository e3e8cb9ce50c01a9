#include "symbolize/module.h"

#include <inttypes.h>
#include <unistd.h>

#include "symbolize/binary_names.h"
#include "symbolize/elf/placement.h"
#include "symbolize/kernel/kernel.h"
#include "symbolize/locate/mapped_file.h"

/* A library inside an archive has the path ARCHIVE!0xOFFSET, and then /NAME if that is known. */
#define MEMBER_MARK "!0x"
#define MAX_VAIN_MEMBER_SEARCHES 16
/* Waking takes time, so the modules of an ordinary recording never rest. */
#define FIRST_RESTING_INDEX 256

struct module {
    uint32_t index;
    enum module_kind kind;
    struct wanted_file file;
    struct module_log log;

    /* At most one of these is set. */
    struct binary *binary;
    struct jit *jit;
    struct kernel *kernel; /* borrowed */

    const struct image *image; /* the binary's, or NULL; it may be resting */
    struct stat opened;        /* of this module's own file; a shared image may be another's */
    uint64_t offset_shift;
    bool seeks_debug_files;   /* on first use */
    bool has_only_debug_file; /* which gave its mappings their addresses */
    bool is_other_format;
    bool runtime_is_known;
    enum runtime runtime;
    unsigned vain_member_searches;
    char *member_path; /* or NULL */
    char path[];       /* of the file */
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
    jit_release(module->jit);
    free(module->member_path);
    log_free(&module->log);
    free(module);
}

void module_rest(struct module *module)
{
    if (module->image && module->index >= FIRST_RESTING_INDEX)
        binary_rest(module->binary);
}

/* For a question whose answer does not point into libelf's tables. */
static const struct image *woken_image(const struct module *module)
{
    return module->image && !module->image->elf ? binary_wake(module->binary) : module->image;
}

static void keep_awake(const struct module *module)
{
    if (woken_image(module))
        module->binary->is_in_use = true;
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

static int name_member(struct module *module, const struct archive_member *member)
{
    if (asprintf(&module->member_path, "%s" MEMBER_MARK "%" PRIx64 "%s%s", module->path,
                 member->offset, member->name[0] ? "/" : "", member->name) < 0) {
        module->member_path = NULL;
        return -ENOMEM;
    }
    module->log.name = file_base_name(module->member_path);
    return 0;
}

static struct mapped_range range_of(const struct module_request *request)
{
    return (struct mapped_range){request->start, request->end, request->file_offset};
}

/* Leaves the image in `found` if it is of use. Returns 0 or -ENOMEM. */
static int place_image(struct module *module, struct located_file *found,
                       const struct module_request *request)
{
    uint64_t address, offset;

    module->offset_shift = -found->member.offset;
    if (!request)
        return 0;
    if (!module->file.seeks_member) {
        if (found->is_copy && image_place(found->image, range_of(request), &address, &offset))
            module->offset_shift = offset - request->file_offset;
        return 0;
    }
    if (image_code_from(found->image, request->file_offset - found->member.offset))
        return name_member(module, &found->member);
    image_free(found->image);
    found->image = NULL;
    return 0;
}

/* A debug file has the addresses and sizes of the segments, which is enough to place a mapping. */
static void make_do_with_debug_file(struct module *module, const struct module_request *request)
{
    uint64_t address, offset;

    binary_seek_debug_files(module->binary, &module->file, -1);
    if (!module->binary->debug && module->file.locator->search.use_debuginfod)
        binary_fetch_debug_files(module->binary, &module->file, NULL);
    if (!module->binary->debug ||
        !image_place(module->binary->debug, range_of(request), &address, &offset)) {
        /* Its symbols must not be looked up by file offsets. */
        binary_release(module->binary);
        module->binary = binary_get(NULL, &module->file, NULL);
        return;
    }
    module->has_only_debug_file = true;
    module->offset_shift = address - request->file_offset;
    free(module->log.problem);
    module->log.problem = NULL;
}

int module_open(struct module *module, struct binary_store *store,
                const struct module_request *request, const struct module *earlier)
{
    bool is_live = request && module->file.locator->search.targets_are_live;
    int root = is_live ? file_foreign_root(request->pid) : -1;
    struct located_file found = {0};
    int result = 0;

    module->file.earlier = earlier ? earlier->image : NULL;
    if (can_have_image(module))
        found = locate_mapped_file(&module->file, request, root);
    module->file.earlier = NULL;
    module->is_other_format = found.is_not_elf;
    if (found.image)
        result = place_image(module, &found, request);
    if (found.image) {
        module->opened = found.image->status;
        memcpy(module->file.build_id, found.image->build_id, sizeof(module->file.build_id));
    }
    module->binary = binary_get(store, &module->file, found.image);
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
    if (module->binary && !module->image && request && module->file.build_id[0])
        make_do_with_debug_file(module, request);
    return module->binary ? result : -ENOMEM;
}

int module_open_member(struct module *module, struct binary_store *store,
                       const struct module_request *request)
{
    module->file.seeks_member = true;
    return module_open(module, store, request, NULL);
}

int module_reopen(struct module *module, struct binary_store *store, const char *build_id,
                  uint64_t code_checksum)
{
    char *mark = strstr(module->path, MEMBER_MARK);

    if (mark) {
        module->member_path = strdup(module->path);
        if (!module->member_path)
            return -ENOMEM;
        module->log.name = file_base_name(module->member_path);
        module->file.member_offset = strtoull(mark + strlen(MEMBER_MARK), NULL, 16);
        *mark = 0;
    }
    /* It becomes part of paths, and a recording can hold anything. */
    snprintf(module->file.build_id, sizeof(module->file.build_id), "%.*s",
             (int)(strspn(build_id, "0123456789abcdef") & ~(size_t)1), build_id);
    module->file.code_checksum = code_checksum;
    return module_open(module, store, NULL, NULL);
}

void module_open_jit(struct module *module, struct jit *jit)
{
    module->kind = MODULE_JIT;
    module->jit = jit;
}

bool module_is_other_format(const struct module *module)
{
    return module->is_other_format;
}

bool module_may_hold_member(const struct module *module, const struct module_request *request)
{
    if (!request->file_offset || module->vain_member_searches >= MAX_VAIN_MEMBER_SEARCHES)
        return false;
    return module->is_other_format ||
           (module->image && module->image->path &&
            !image_code_from(module->image, request->file_offset + module->offset_shift));
}

void module_note_no_member(struct module *module)
{
    module->vain_member_searches++;
}

bool module_absorb(struct module *module, const struct module *fresh)
{
    if (module->image != fresh->image)
        return false;
    module->opened = fresh->opened;
    module->is_other_format = fresh->is_other_format;
    return true;
}

void module_open_kernel(struct module *module, struct kernel *kernel)
{
    module->kind = MODULE_KERNEL;
    module->kernel = kernel;
    if (strcmp(module->path, KERNEL_CORE_NAME) == 0)
        snprintf(module->file.build_id, sizeof(module->file.build_id), "%s",
                 kernel_build_id(kernel));
}

bool module_is_outdated(struct module *module, const struct module_request *request)
{
    if (module->jit)
        return jit_is_outdated(module->jit);
    if (!module->file.locator->search.targets_are_live || !can_have_image(module) ||
        module->is_other_format)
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
    if (module->has_only_debug_file)
        return module->binary->debug->arch;
    return module->image ? module->image->arch : ARCH_UNKNOWN;
}

const char *module_path(const struct module *module)
{
    return module->member_path ? module->member_path : module->path;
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
    if (module->jit)
        return jit_identity(module->jit);
    return module->image && !module->image->build_id[0] ? image_code_checksum(woken_image(module))
                                                        : 0;
}

const char *module_problem(const struct module *module)
{
    const struct module_log *log = module->jit ? jit_log(module->jit) : &module->log;

    /* Of a process's modules of generated code, only [jit] repeats what they all lack. */
    return log->problem && (!module->jit || module->path[0] == '[') ? log->problem : "";
}

const struct notices *module_notices(struct module *module)
{
    if (module->binary)
        log_check(&module->log,
                  notices_add_all(&module->log.notices, &module->binary->log.notices));
    return module->jit ? &jit_log(module->jit)->notices : &module->log.notices;
}

bool module_is_file(const struct module *module)
{
    return module->kind == MODULE_PROGRAM || module->kind == MODULE_LIBRARY;
}

bool module_has_file_offsets(const struct module *module)
{
    return !module->image && !module->has_only_debug_file && module_is_file(module);
}

uint64_t module_address(const struct module *module, uint64_t runtime_address, uint64_t file_offset)
{
    if (!module->image)
        return module_is_file(module) ? file_offset : runtime_address;
    vec_for_each(segment, &module->image->segments)
        if (file_offset - segment->offset < segment->size)
            return file_offset - segment->offset + segment->address;
    return file_offset;
}

bool module_has_image(const struct module *module)
{
    return module->image;
}

Elf *module_elf(struct module *module)
{
    return module->image ? module_image(module)->elf : NULL;
}

const struct image *module_image(const struct module *module)
{
    keep_awake(module);
    return module->image;
}

void module_move(struct module *module, uint64_t shift)
{
    module->offset_shift = shift;
}

uint64_t module_offset_shift(const struct module *module)
{
    return module->offset_shift;
}

struct jit *module_jit(const struct module *module)
{
    return module->jit;
}

enum runtime module_runtime(struct module *module)
{
    if (!module->runtime_is_known && module_is_file(module))
        module->runtime = runtime_in_file(
            module_name(module), module->kind == MODULE_PROGRAM ? woken_image(module) : NULL);
    module->runtime_is_known = true;
    return module->runtime;
}

bool module_has_symbol_table(struct module *module)
{
    const struct binary *binary = module_binary(module);
    GElf_Shdr header;

    return module_section(module, ".symtab", &header) ||
           (binary && binary->debug && image_section(binary->debug, ".symtab", &header));
}

struct binary *module_binary(struct module *module)
{
    keep_awake(module);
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
    return module->image && image_section(woken_image(module), name, header);
}

uint64_t module_symbol_value(const struct module *module, const char *name)
{
    return module->image ? image_symbol_value(woken_image(module), name) : 0;
}

struct go_table module_go_table(const struct module *module)
{
    return module->image ? go_table_of(module_image(module)) : (struct go_table){0};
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
        return jit_find(module->jit, address).name;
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
