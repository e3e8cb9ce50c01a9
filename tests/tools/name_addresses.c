/*
 * usage: name_addresses FILE [DEBUG-DIRECTORY]... < ADDRESSES
 * Names a file's hexadecimal ELF addresses as a recording would. For each it prints one line of
 * tab-separated frames, innermost first, each as a function, a source file and a line.
 */
#include <inttypes.h>

#include "profiler/resolve/namer.h"
#include "symbolize/module_set.h"

static void print_location(const struct catalog *catalog, const struct location *location)
{
    struct source_frame bare = {.function = location->function};
    size_t count = location->source_frame_count;
    const struct source_frame *frames =
        count ? &catalog->source_frames.items[location->first_source_frame] : &bare;

    printf("%" PRIx64, location->address);
    for (size_t i = 0; i < (count ? count : 1); i++)
        printf("\t%s\t%s\t%" PRIu32,
               catalog_text(catalog, catalog->functions.items[frames[i].function].name),
               catalog_text(catalog, frames[i].file), frames[i].line);
    putchar('\n');
}

static int name_addresses(struct namer *namer, struct module *module, struct error *error)
{
    char line[64];

    while (fgets(line, sizeof(line), stdin))
        if (namer_locate(namer, module, strtoull(line, NULL, 16)) == NO_ID)
            return error_no_memory(error);
    return namer_finish(namer, true, NULL, error);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;

    struct module_search search = {.debug_dirs = (const char *const *)argv + 2,
                                   .debug_dir_count = (size_t)argc - 2,
                                   .symfs = argv[1][0] == '/' ? "/" : "."};
    struct module_request request = {.path = argv[1], .end = UINTPTR_MAX};
    struct catalog *catalog = catalog_new();
    struct module_set *set = module_set_new(&search);
    struct module *module = set ? module_set_get(set, &request) : NULL;
    struct namer *namer = catalog && module ? namer_new(catalog, set) : NULL;
    struct error error;
    int result = namer ? name_addresses(namer, module, &error) : error_no_memory(&error);

    if (result) {
        fprintf(stderr, "%s\n", error.message);
    } else {
        vec_for_each(location, &catalog->locations)
            print_location(catalog, location);
        vec_for_each(notice, &catalog->notices.list)
            fprintf(stderr, "%s\n", notice->text);
    }
    namer_free(namer);
    module_set_free(set);
    catalog_free(catalog);
    return result ? 1 : 0;
}
