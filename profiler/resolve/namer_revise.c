#include "profiler/resolve/namer_revise.h"

#include <inttypes.h>
#include <limits.h>

#include "internal/twins.h"
#include "notice/modules.h"
#include "notice/names.h"
#include "symbolize/bounds/function_bounds.h"
#include "symbolize/dwarf/sources.h"

/* A recording from another machine can lack hundreds of files. */
#define MAX_PROBLEMS_LISTED 5
#define MAX_MODULE_NOTICES 12
#define STAND_IN "+0x?"

struct line_receiver {
    struct source_receiver base;
    struct revision *revision;
    VEC(struct source_frame) frames;
};

uint32_t namer_function_at(struct catalog *catalog, struct module *module, uint32_t id,
                           uint64_t address)
{
    const char *name = module_function_name(module, address);
    char label[NAME_MAX + 32];

    if (name)
        return catalog_function(catalog, catalog_string(catalog, name), id);
    if (catalog->modules.items[id].kind == MODULE_JIT)
        return catalog_unnamed_function(catalog, catalog_string(catalog, module_name(module)), id);
    /* Run-time addresses differ from run to run, and would only scatter the samples. */
    if (!module_is_file(module) || strcmp(module_path(module), "[sigpage]") == 0)
        return catalog_function(catalog, catalog_string(catalog, module_name(module)), id);
    snprintf(label, sizeof(label), "%.*s+0x%" PRIx64, NAME_MAX, module_name(module),
             module_function_start(module, address));
    return catalog_unnamed_function(catalog, catalog_string(catalog, label), id);
}

uint32_t namer_stand_in(struct catalog *catalog, uint32_t id)
{
    char label[NAME_MAX + sizeof(STAND_IN)];

    snprintf(label, sizeof(label), "%.*s" STAND_IN, NAME_MAX,
             catalog_text(catalog, catalog->modules.items[id].name));
    return catalog_unnamed_function(catalog, catalog_string(catalog, label), id);
}

int namer_rename(struct catalog *catalog, uint32_t location, struct module *module,
                 uint64_t address)
{
    const struct location *old = &catalog->locations.items[location];
    struct source_frame frame = {.function =
                                     namer_function_at(catalog, module, old->module, address)};

    if (frame.function == NO_ID)
        return -ENOMEM;
    return frame.function == old->function ? 0
                                           : catalog_revise_location(catalog, location, &frame, 1);
}

static bool has_lines(const struct catalog *catalog, const struct location *location)
{
    return location->source_frame_count > 1 ||
           (location->source_frame_count &&
            catalog->source_frames.items[location->first_source_frame].file);
}

/* Only unnamed locations are renamed: a file found today may know less than the recorder's did. */
static int revise_names(struct revision *revision, struct module *module)
{
    struct catalog *catalog = revision->catalog;

    vec_for_each(place, &revision->places) {
        const struct location *location = &catalog->locations.items[place->location];
        bool had_file_offsets = catalog->modules.items[location->module].has_file_offsets;

        if (!catalog_is_unnamed(catalog, location) || has_lines(catalog, location) ||
            (!had_file_offsets && !module_function_name(module, place->address) &&
             !(module_elf(module) &&
               strstr(catalog_function_name(catalog, location->function), STAND_IN))))
            continue;
        if (namer_rename(catalog, place->location, module, place->address))
            return -ENOMEM;
    }
    return 0;
}

static int receive_lines(struct source_receiver *self, size_t index,
                         const struct source_line *frames, size_t count)
{
    struct line_receiver *receiver = (struct line_receiver *)self;
    struct catalog *catalog = receiver->revision->catalog;
    uint32_t id = receiver->revision->places.items[index].location;
    const struct location *location = &catalog->locations.items[id];

    if (count == 1 && has_lines(catalog, location))
        return 0;
    receiver->frames.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct source_frame frame = {location->function, catalog_string(catalog, frames[i].file),
                                     frames[i].line};
        const char *name = frames[i].function;

        if (i + 1 < count || has_twins(name) || (name[0] && catalog_is_unnamed(catalog, location)))
            frame.function = catalog_function(
                catalog, catalog_string(catalog, name[0] ? name : "[inlined]"), location->module);
        if (frame.function == NO_ID || frame.file == NO_ID || vec_push(&receiver->frames, frame))
            return -ENOMEM;
    }
    return catalog_revise_location(catalog, id, receiver->frames.items, count);
}

static int revise_lines(struct revision *revision, struct module *module)
{
    struct line_receiver receiver = {.base.receive = receive_lines, .revision = revision};
    const struct catalog *catalog = revision->catalog;
    VEC(uint64_t) addresses = {0};
    size_t kept = 0;

    /* A location that has a line already may still gain inlined calls, from .dwo files found since.
     */
    vec_for_each(place, &revision->places)
        if (catalog->locations.items[place->location].source_frame_count <= 1)
            revision->places.items[kept++] = *place;
    revision->places.count = kept;
    vec_sort(&revision->places, compare_places);

    int result = 0;
    vec_for_each(place, &revision->places)
        result = result ? result : vec_push(&addresses, place->address);
    if (!result)
        result = module_find_sources(module, addresses.items, addresses.count, &receiver.base,
                                     revision->progress);
    vec_free(&addresses);
    vec_free(&receiver.frames);
    revision->was_stopped = result == -ECANCELED;
    return revision->was_stopped ? 0 : result;
}

int namer_pass_notices(struct revision *revision, struct module *module)
{
    struct notices *notices = &revision->catalog->notices;

    vec_for_each(notice, &module_notices(module)->list) {
        size_t before = notices->list.count;

        if (revision->notices_given >= MAX_MODULE_NOTICES)
            revision->notices_withheld++;
        else if (notices_add_worded(notices, notice))
            return -ENOMEM;
        revision->notices_given += notices->list.count - before;
    }
    return 0;
}

int namer_revise(struct revision *revision, struct module *module)
{
    if (!revision->was_stopped || !module_is_file(module))
        module_finish_names(module, revision->progress);
    if (revise_names(revision, module))
        return -ENOMEM;
    if (revision->with_lines && !revision->was_stopped && revise_lines(revision, module))
        return -ENOMEM;
    return namer_pass_notices(revision, module);
}

/* Lists the modules with the most addresses first. `weights` counts those, and is used up. */
static int list_problems(struct catalog *catalog, size_t *weights)
{
    size_t room = catalog->notices.list.count + MAX_PROBLEMS_LISTED;

    for (;;) {
        size_t heaviest = 0;
        size_t left = 0;

        for (size_t id = 0; id < catalog->modules.count; id++) {
            left += weights[id] != 0;
            heaviest = weights[id] > weights[heaviest] ? id : heaviest;
        }
        if (!left)
            return 0;
        if (catalog->notices.list.count >= room && left > 1)
            return notices_add(&catalog->notices,
                               NOTICE(notice_more_modules_unusable, .figures = {left}));

        const struct module_info *module = &catalog->modules.items[heaviest];
        if (notices_add(&catalog->notices,
                        NOTICE(notice_module_unusable,
                               .subject = catalog_text(catalog, module->path),
                               .detail = catalog_text(catalog, module->problem))))
            return -ENOMEM;
        for (size_t id = 0; id < catalog->modules.count; id++)
            if (catalog->modules.items[id].path == module->path &&
                catalog->modules.items[id].problem == module->problem)
                weights[id] = 0;
    }
}

static int note_problems(struct catalog *catalog)
{
    size_t *weights = calloc(catalog->modules.count + 1, sizeof(*weights));

    if (!weights)
        return -ENOMEM;
    vec_for_each(location, &catalog->locations)
        weights[location->module] += catalog->modules.items[location->module].problem != 0;
    notices_withdraw(&catalog->notices, TOPIC_MODULE_UNUSABLE, NULL);
    int result = list_problems(catalog, weights);
    free(weights);
    return result;
}

int namer_end_revision(struct revision *revision, bool out_of_memory, struct error *error)
{
    struct notices *notices = &revision->catalog->notices;

    vec_free(&revision->places);
    if (out_of_memory ||
        (revision->notices_withheld &&
         notices_add(notices, NOTICE(notice_name_notices_withheld,
                                     .figures = {revision->notices_withheld}))) ||
        (revision->was_stopped &&
         notices_add(notices, NOTICE(notice_lines_interrupted, .subject = NULL))) ||
        note_problems(revision->catalog))
        return error_no_memory(error);
    return 0;
}
