/* A small catalog and profile to fill by hand: one event, module and thread, and named functions.
 */
#ifndef PMC_TESTS_SCENE_H
#define PMC_TESTS_SCENE_H

#include "profiler/analysis/view.h"
#include "tests/unit/unit.h"

struct scene {
    struct catalog *catalog;
    struct profile *profile;
    struct view *view;
};

static inline struct scene scene_new(struct profile_options options)
{
    struct catalog *catalog = catalog_new();
    string_id name = catalog_string(catalog, "app");

    catalog_event(catalog, &(struct event_info){.name = catalog_string(catalog, "cpu-clock"),
                                                .unit = catalog_string(catalog, "nanoseconds")});
    catalog_add_module(catalog, &(struct module_info){.name = name, .kind = MODULE_PROGRAM});
    catalog_thread(catalog, &(struct thread_info){1, 1, name, name});
    return (struct scene){catalog, profile_new(catalog, &options), NULL};
}

/* The stack in which `parent` calls a function, from an address of its own. */
static inline uint32_t scene_call(struct scene *scene, uint32_t parent, const char *name)
{
    struct catalog *catalog = scene->catalog;
    uint32_t function = catalog_function(catalog, catalog_string(catalog, name), 0);

    return catalog_stack(catalog, parent, catalog_add_location(catalog, 0, 0, function));
}

static inline void scene_sample(struct scene *scene, struct sample sample)
{
    struct error error;

    assert_int_equal(scene->profile->sink.add_sample(&scene->profile->sink, &sample, &error), 0);
}

static inline const struct view *scene_view(struct scene *scene)
{
    struct error error;

    assert_int_equal(view_new(scene->profile, &(struct view_options){0}, &scene->view, &error), 0);
    return scene->view;
}

static inline void scene_free(struct scene *scene)
{
    view_free(scene->view);
    profile_free(scene->profile);
    catalog_free(scene->catalog);
}

#endif
