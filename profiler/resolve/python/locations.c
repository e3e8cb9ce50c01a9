#include "profiler/resolve/python/locations.h"

#include "profiler/model/text.h"

/* "json/decoder.py": many packages have a utils.py or an __init__.py. */
static const char *with_its_directory(const char *path)
{
    const char *start = text_base_name(path);

    if (start > path)
        for (start--; start > path && start[-1] != '/';)
            start--;
    return start;
}

static uint32_t module_of(struct python_locations *locations, struct catalog *catalog,
                          const char *file)
{
    struct module_info info = {.path = catalog_string(catalog, file), .kind = MODULE_PYTHON};
    uint32_t id = id_map_get(&locations->modules, info.path);

    if (id != NO_ID)
        return id;
    info.name = catalog_string(catalog, with_its_directory(file));
    id = catalog_add_module(catalog, &info);
    return id == NO_ID || id_map_put(&locations->modules, info.path, id) ? NO_ID : id;
}

static uint32_t function_of(struct catalog *catalog, const struct python_code *code,
                            uint32_t module)
{
    struct buffer name = {0};

    buffer_printf(&name, "%s (%s)", code->name, text_base_name(code->file));

    string_id text = name.failed ? NO_ID : catalog_string(catalog, buffer_text(&name));
    buffer_free(&name);
    return catalog_function(catalog, text, module);
}

uint32_t python_locations_get(struct python_locations *locations, struct catalog *catalog,
                              const struct python_codes *codes, uint32_t code, uint32_t line)
{
    uint64_t key = (uint64_t)code << 32 | line;
    uint32_t id = id_map_get(&locations->by_line, key);

    if (id != NO_ID)
        return id;

    uint32_t module = module_of(locations, catalog, codes->all.items[code].file);
    if (module == NO_ID)
        return NO_ID;

    /* There is no machine code, so the line serves as the address. */
    struct source_frame frame = {function_of(catalog, &codes->all.items[code], module),
                                 catalog->modules.items[module].path, line};
    id = catalog_add_location(catalog, module, line, frame.function);
    if (id == NO_ID || catalog_revise_location(catalog, id, &frame, 1) ||
        id_map_put(&locations->by_line, key, id))
        return NO_ID;
    return id;
}

void python_locations_free(struct python_locations *locations)
{
    id_map_free(&locations->by_line);
    id_map_free(&locations->modules);
}
