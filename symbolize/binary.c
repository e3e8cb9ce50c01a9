#include "symbolize/binary.h"

#include <search.h>

#include "notice/modules.h"
#include "symbolize/locate/debug_files.h"

#define MAX_COMPARED_BYTES (16 << 20)

/* The size and the headers tell a stripped or patched copy from its original. */
static int compare_layouts(const void *left, const void *right)
{
    const struct image *a = ((const struct binary *)left)->image;
    const struct image *b = ((const struct binary *)right)->image;

    return a->file.size != b->file.size ? COMPARE(a->file.size, b->file.size)
                                        : COMPARE(a->head_hash, b->head_hash);
}

/*
 * Renaming symbols changes neither the build id nor the code, so the bytes are compared. Only for
 * a large file, where that would hold up the recording, is the build id enough.
 */
static bool is_same_build(const struct image *a, const struct image *b)
{
    if (a->build_id[0] && a->file.size > MAX_COMPARED_BYTES)
        return image_has_build_id(b, a->build_id) && a->load_bias == b->load_bias;
    return memcmp(a->file.bytes, b->file.bytes, a->file.size) == 0;
}

struct binary *binary_get(struct binary_store *store, const struct wanted_file *file,
                          struct image *image)
{
    struct binary **known =
        image && store ? tfind(&(struct binary){.image = image}, &store->tree, compare_layouts)
                       : NULL;

    if (known && !(*known)->has_changed && image_is_intact((*known)->image) &&
        is_same_build((*known)->image, image)) {
        image_free(image);
        (*known)->users++;
        binary_wake(*known);
        return *known;
    }

    struct binary *binary = malloc(sizeof(*binary));
    char *path = binary ? strdup(file->path) : NULL;
    if (!path) {
        image_free(image);
        free(binary);
        return NULL;
    }
    *binary = (struct binary){.users = 1, .locator = file->locator, .path = path, .image = image};
    binary->log =
        (struct module_log){file_base_name(path), .out_of_memory = file->log->out_of_memory};
    binary->locator->copied_bytes += image_copied_bytes(image);
    if (image && store && !known &&
        log_check(&binary->log, !tsearch(binary, &store->tree, compare_layouts)))
        binary->store = store;
    return binary;
}

void binary_release(struct binary *binary)
{
    if (!binary || --binary->users)
        return;
    if (binary->store)
        tdelete(binary, &binary->store->tree, compare_layouts);
    binary->locator->copied_bytes -= image_copied_bytes(binary->image);
    debug_sections_close(&binary->frames);
    symbols_free(&binary->symbols);
    symbols_free(&binary->stubs);
    symbols_free(&binary->labels);
    spans_free(&binary->ranges);
    spans_free(&binary->stub_tables);
    image_free(binary->mini);
    image_free(binary->supplement);
    image_free(binary->displaced_debug);
    image_free(binary->debug);
    image_free(binary->image);
    log_free(&binary->log);
    free(binary->code_analysis);
    free(binary->path);
    free(binary);
}

void binary_rest(struct binary *binary)
{
    if (!binary->image || binary->is_in_use)
        return;
    elf_end(binary->image->elf);
    binary->image->elf = NULL;
}

const struct image *binary_wake(struct binary *binary)
{
    struct image *image = binary->image;

    if (image && !image->elf) {
        image->elf = elf_memory((char *)image->file.bytes, image->file.size);
        log_check(&binary->log, !image->elf && binary_is_intact(binary));
    }
    return image;
}

void *binary_code_analysis(struct binary *binary, size_t size)
{
    if (!binary->code_analysis) {
        binary->code_analysis = calloc(1, size);
        log_check(&binary->log, !binary->code_analysis);
    }
    return binary->code_analysis;
}

const struct image *binary_source_image(const struct binary *binary)
{
    if (debug_has_section(binary->image, "info"))
        return binary->image;
    return debug_has_section(binary->debug, "info") ? binary->debug : NULL;
}

/* Takes over `debug`, which may be NULL. One with symbols alone displaces no other. */
static void offer_debug_file(struct binary *binary, struct image *debug)
{
    if (!debug || (binary->debug && !debug_has_section(debug, "info"))) {
        image_free(debug);
        return;
    }
    binary->displaced_debug = binary->debug;
    binary->debug = debug;
    symbols_free(&binary->symbols);
    symbols_free(&binary->labels);
    binary->symbols_are_loaded = binary->labels_are_loaded = false;
}

void binary_seek_debug_files(struct binary *binary, const struct wanted_file *file, int target_root)
{
    if (!binary_source_image(binary))
        offer_debug_file(binary, locate_debug_file(file, binary->image, target_root));
    if (!binary->supplement)
        binary->supplement =
            locate_supplement(file, binary_source_image(binary), target_root, false, NULL);
}

void binary_fetch_debug_files(struct binary *binary, const struct wanted_file *file,
                              struct progress *progress)
{
    if (!binary_source_image(binary))
        offer_debug_file(binary, download_debug_file(file, progress));
    if (!binary->supplement)
        binary->supplement =
            locate_supplement(file, binary_source_image(binary), -1, true, progress);
}

/* libdw keeps the tables, so the unwinder's own dwarf_getcfi allocates nothing. */
static int prepare_frames(void *dwarf)
{
    dwarf_getcfi(dwarf);
    return 0;
}

Dwarf *binary_debug_frame(struct binary *binary)
{
    if (binary->frames_are_loaded)
        return binary->frames.dwarf;

    const struct image *image =
        debug_has_section(binary->image, "frame") ? binary->image : binary->debug;
    if (!debug_has_section(image, "frame"))
        return NULL;
    binary->frames_are_loaded = true;

    int result = debug_sections_open(&binary->frames, image, DEBUG_FOR_FRAMES, NULL);
    if (!result)
        result = debug_call_libdw(prepare_frames, binary->frames.dwarf);
    if (!log_check(&binary->log, result == -ENOMEM) || !binary_is_intact(binary))
        debug_sections_close(&binary->frames);
    return binary->frames.dwarf;
}

bool binary_is_intact(struct binary *binary)
{
    const struct image *images[] = {binary->image, binary->debug, binary->supplement};

    for (size_t i = 0; i < ARRAY_COUNT(images) && !binary->has_changed; i++) {
        if (!images[i] || image_is_intact(images[i]))
            continue;
        binary->has_changed = true;
        log_notice(&binary->log, NOTICE(notice_file_overwritten, .subject = binary->log.name,
                                        .detail = images[i]->path));
    }
    return !binary->has_changed;
}
