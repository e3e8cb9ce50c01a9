/*
 * Input: a byte for the version, one for the word size, and then a Python process's memory. It lies
 * at MEMORY_START, and begins with _PyRuntime.
 */
#include "profiler/resolve/python/readings.h"
#include "profiler/resolve/python/walk.h"
#include "symbolize/elf/image.h"
#include "tests/fuzz/fuzz.h"

#define MEMORY_START 0x1000
#define CODE_TYPE 0xc0de
#define TID 7
#define TIME 1000

static struct cursor memory;
static struct python_readings readings;

WALK_INLINE bool walk_read(struct python_walk *walk, void *to, uint32_t size, uint64_t address)
{
    struct cursor from = cursor_from(memory, address - MEMORY_START);

    (void)walk;
    if (from.failed || from.left < size)
        return false;
    if (size)
        memcpy(to, from.at, size);
    return true;
}

WALK_INLINE bool walk_send(struct python_walk *walk, void *message, uint32_t size)
{
    require(size <= (message == &walk->stack ? sizeof(walk->stack) : sizeof(walk->description)));
    return python_readings_receive(&readings, cursor_over(message, size)) == 0;
}

static void walk_thread(struct python_walk *walk, struct walk_cache *cache, uint64_t time)
{
    walk_begin(walk, cache, TID, TID, TID, time);
    for (int i = 0; i < WALK_MAX_THREADS && walk_seek_thread(walk, cache); i++) {
    }
    /* Frames may form a circle, and the walk must end by itself. */
    for (int frames = 0; walk_next_frame(walk, cache); frames++)
        require(frames < PYTHON_MAX_ENTRIES);
    walk_end(walk, cache);

    const struct python_reading *reading = python_readings_find(&readings, 0, TID, time);
    require(reading && reading->count <= PYTHON_MAX_ENTRIES);
    for (size_t i = 0; i < reading->count; i++)
        require(!(reading->entries[i].flags & PYTHON_ENTRY_IS_FRAME) ||
                reading->entries[i].value < readings.codes->all.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct python_walk *walk = calloc(1, sizeof(*walk));
    struct walk_cache *cache = calloc(1, sizeof(*cache));
    struct python_codes codes = {0};

    memory = cursor_over(data, size);
    unsigned minor = cursor_u8(&memory);
    const struct python_layout *layout = python_layout_of(minor, cursor_u8(&memory));

    require(walk && cache);
    readings = (struct python_readings){.codes = &codes};
    if (layout) {
        walk->target = (struct python_target){.runtime = MEMORY_START,
                                              .code_type = CODE_TYPE,
                                              .tid_offsets = {0, 4, 8},
                                              .layout = *layout};
        /* The second walk starts from what the first left in the cache. */
        walk_thread(walk, cache, TIME);
        walk_thread(walk, cache, TIME + 1);
    }
    python_readings_free(&readings);
    python_codes_free(&codes);
    free(cache);
    free(walk);
    return 0;
}
