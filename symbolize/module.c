/* What a module is and holds. */
#include "notice/modules.h"
#include "symbolize/module_private.h"

void module_free(struct module *module)
{
    debug_sections_close(&module->frames);
    symbols_free(&module->symbols);
    symbols_free(&module->stubs);
    spans_free(&module->ranges);
    spans_free(&module->stub_tables);
    jit_free(module->jit);
    image_free(module->mini);
    image_free(module->supplement);
    image_free(module->displaced_debug);
    image_free(module->debug);
    image_free(module->image);
    notices_free(&module->notices);
    free(module->last_name);
    free(module->problem);
    free(module->path);
    free(module);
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
    const char *slash = strrchr(module->path, '/');

    return slash && slash[1] ? slash + 1 : module->path;
}

const char *module_build_id(const struct module *module)
{
    return module->image ? module->image->build_id : module->build_id;
}

uint64_t module_code_checksum(const struct module *module)
{
    return module->image && !module->image->build_id[0] ? image_code_checksum(module->image) : 0;
}

const char *module_problem(const struct module *module)
{
    return module->problem ? module->problem : "";
}

const struct notices *module_notices(const struct module *module)
{
    return &module->notices;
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

Elf *module_debug_elf(struct module *module)
{
    module_seek_debug_files(module, -1);
    return module->debug ? module->debug->elf : NULL;
}

Dwarf *module_dwarf(struct module *module)
{
    if (module->frames_are_loaded)
        return module->frames.dwarf;
    module->frames_are_loaded = true;

    const struct image *image = module->image;
    if (!debug_has_section(image, "frame"))
        image = module_debug_elf(module) ? module->debug : NULL;
    if (debug_has_section(image, "frame")) {
        int result = debug_sections_open(&module->frames, image, DEBUG_FOR_FRAMES, NULL);

        if (!module_check(module, result == -ENOMEM) || !module_is_intact(module))
            debug_sections_close(&module->frames);
    }
    return module->frames.dwarf;
}

const uint8_t *module_bytes(struct module *module, uint64_t address, size_t *size)
{
    struct cursor bytes = {0};

    if (module->image)
        bytes = image_bytes_at(module->image, address);
    *size = bytes.left;
    return bytes.left ? bytes.at : NULL;
}

void module_notice(struct module *module, const struct notice *notice)
{
    module_check(module, notices_add(&module->notices, notice));
}

void module_set_problem(struct module *module, const char *format, ...)
{
    va_list arguments;

    free(module->problem);
    va_start(arguments, format);
    if (!module_check(module, vasprintf(&module->problem, format, arguments) < 0))
        module->problem = NULL;
    va_end(arguments);
}

bool module_is_intact(struct module *module)
{
    const struct image *images[] = {module->image, module->debug, module->supplement};

    for (size_t i = 0; i < ARRAY_COUNT(images) && !module->has_changed; i++) {
        if (!images[i] || image_is_intact(images[i]))
            continue;
        module->has_changed = true;
        module_notice(module, NOTICE(notice_file_overwritten, .subject = module_name(module),
                                     .detail = images[i]->path));
    }
    return !module->has_changed;
}
