#include "symbolize/dwarf/split_units.h"

#include <dwarf.h>
#include <limits.h>
#include <unistd.h>

#include "symbolize/dwarf/package_index.h"

#define LEASE_POLL_MICROSECONDS 10000

struct skeleton {
    Dwarf_Die *die;
    Dwarf_Half version;
    uint64_t id;
};

static const char *object_name(Dwarf_Die *unit)
{
    const char *name = die_text(unit, DW_AT_dwo_name);

    return name[0] ? name : die_text(unit, DW_AT_GNU_dwo_name);
}

bool split_units_is_skeleton(Dwarf_Die *unit)
{
    return object_name(unit)[0];
}

static void close_file(struct split_file *file)
{
    debug_sections_close(&file->sections);
    image_free(file->image);
    file->image = NULL;
}

static bool open_file(struct split_units *units, struct split_file *file, const char *path)
{
    int result;

    /* A file server may hold a lease on a fresh file. Our open tells it to give that up. */
    while ((result = image_open(AT_FDCWD, path, LINKS_FOLLOWED, 0, &file->image)) == -EWOULDBLOCK &&
           progress_keep_going(units->progress, "waiting for a leased file", 0, 0))
        usleep(LEASE_POLL_MICROSECONDS);
    if (!result)
        result = debug_sections_open(&file->sections, file->image, DEBUG_FOR_SPLIT_UNITS,
                                     units->progress);
    if (result)
        close_file(file);
    return !result;
}

/* Range lists are in the split file since DWARF 5, and in the program before. */
static struct debug_part place_ranges(const struct split_units *units, const struct image *image,
                                      const struct skeleton *skeleton, struct cursor own_lists,
                                      struct unit *full)
{
    struct cursor lists = own_lists;

    if (skeleton->version < 5) {
        image = units->skeletons;
        lists = cursor_from(image_section_bytes(image, ".debug_ranges"),
                            die_number(skeleton->die, DW_AT_GNU_ranges_base, 0));
    }
    *full = (struct unit){.is_split = true, .range_lists = lists};
    full->range_lists_offset = lists.left ? (size_t)(lists.at - image->file.bytes) : 0;
    if (dwarf_lowpc(skeleton->die, &full->base_address))
        full->base_address = 0;
    /* It starts with the file, so that no list is at 0 or 1, which mean other things to libdw. */
    return (struct debug_part){
        skeleton->version < 5 ? "ranges" : "rnglists",
        cursor_over(image->file.bytes, full->range_lists_offset + lists.left)};
}

static bool find_in(struct split_units *units, const struct split_file *file,
                    const struct skeleton *skeleton, struct unit *full)
{
    const struct image *image = file->sections.image;
    struct cursor index = image_section_bytes(image, ".debug_cu_index");
    struct package_unit own = {
        .info = image_section_bytes(image, ".debug_info.dwo"),
        .abbrev = image_section_bytes(image, ".debug_abbrev.dwo"),
        .str_offsets = image_section_bytes(image, ".debug_str_offsets.dwo"),
        .rnglists = image_section_bytes(image, ".debug_rnglists.dwo"),
    };

    if (!index.failed && !package_index_narrow(index, skeleton->id, &own))
        return false;

    uint64_t first_address =
        die_number(skeleton->die, skeleton->version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base, 0);
    const struct debug_part parts[] = {
        {"info", own.info},
        {"abbrev", own.abbrev},
        {"str_offsets", own.str_offsets},
        {"str", image_section_bytes(image, ".debug_str.dwo")},
        {"addr", cursor_from(image_section_bytes(units->skeletons, ".debug_addr"), first_address)},
        place_ranges(units, image, skeleton, own.rnglists, full),
    };
    if (!log_check(units->program->log,
                   debug_sections_borrow(&units->parts, image, parts, ARRAY_COUNT(parts))))
        return false;

    uint64_t id;
    for (Dwarf_CU *cu = NULL;
         dwarf_get_units(units->parts.dwarf, cu, &cu, NULL, NULL, &full->die, NULL) == 0;)
        if (full->die.addr && dwarf_cu_info(cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 &&
            id == skeleton->id)
            return true;
    debug_sections_close(&units->parts);
    return false;
}

/*
 * The places for a file that was made as `path`, in turn: there; beside the program; and in each
 * directory that the user gave, under its whole path and at the top. False after the last.
 */
static bool place_at(const struct wanted_file *program, const char *path, size_t number,
                     char place[PATH_MAX])
{
    const struct module_search *search = &program->locator->search;
    const char *name = path + file_directory_length(path);

    if (number < 2) {
        snprintf(place, PATH_MAX, "%.*s%s", number ? file_directory_length(program->path) : 0,
                 program->path, number ? name : path);
        return true;
    }

    const char *given = module_search_directory(search, number / 2 - 1);
    if (given)
        snprintf(place, PATH_MAX, "%s/%s", given, number % 2 ? name : path);
    return given;
}

/* Leaves `file` open if it has the unit. */
static bool search_places(struct split_units *units, struct split_file *file, const char *path,
                          const struct skeleton *skeleton, struct unit *full)
{
    char place[PATH_MAX];

    for (size_t i = 0; place_at(units->program, path, i, place); i++) {
        if (open_file(units, file, place) && find_in(units, file, skeleton, full))
            return true;
        close_file(file);
    }
    return false;
}

bool split_units_find(struct split_units *units, Dwarf_Die *die, struct unit *full)
{
    struct skeleton skeleton = {.die = die};
    const char *name = object_name(die);
    char path[PATH_MAX];

    debug_sections_close(&units->parts);
    close_file(&units->object);
    if (dwarf_cu_info(die->cu, &skeleton.version, NULL, NULL, NULL, &skeleton.id, NULL, NULL))
        return false;

    snprintf(path, sizeof(path), "%s.dwp", units->program->path);
    if (units->package.image ? find_in(units, &units->package, &skeleton, full)
                             : search_places(units, &units->package, path, &skeleton, full))
        return true;
    snprintf(path, sizeof(path), "%s%s%s", name[0] == '/' ? "" : die_text(die, DW_AT_comp_dir),
             name[0] == '/' ? "" : "/", name);
    return search_places(units, &units->object, path, &skeleton, full);
}

bool split_units_are_intact(const struct split_units *units)
{
    const struct image *image = units->object.image ? units->object.image : units->package.image;

    return !image || image_is_intact(image);
}

void split_units_close(struct split_units *units)
{
    debug_sections_close(&units->parts);
    close_file(&units->object);
    close_file(&units->package);
}
