#include "symbolize/jit/jit_map.h"

#include <ctype.h>
#include <search.h>

#include "internal/terms.h"
#include "symbolize/jit/tiers.h"

#define MAX_LINE_BYTES (NAME_MAX_BYTES + 64)

static bool take_number(char **text, uint64_t *value)
{
    char *start = *text;

    errno = 0;
    *value = strtoull(start, text, 16);
    bool is_number = isxdigit((unsigned char)*start) && !errno && isblank((unsigned char)**text);
    *text += strspn(*text, " \t");
    return is_number;
}

int jit_map_end_line(struct jit_map *map, uint64_t written_at)
{
    struct jit_code code = {.written_at = written_at, .name = (uint32_t)map->names.size};
    uint64_t size;

    if (map->line.size && map->line.bytes[map->line.size - 1] == '\r')
        map->line.size--;
    if (map->line.failed || !map->line.size)
        return map->line.failed ? -ENOMEM : 0;
    buffer_text(&map->line);
    map->line.size = 0;

    char *text = (char *)map->line.bytes;
    if (!take_number(&text, &code.start) || !take_number(&text, &size) || !*text ||
        code.start + size < code.start) {
        map->bad_lines++;
        return 0;
    }
    if (!size)
        return 0;
    code.end = code.start + size;
    jit_name_drop_tier(text);
    buffer_append(&map->names, text, strlen(text) + 1);
    return map->names.failed ? -ENOMEM : vec_push(&map->waiting, code);
}

int jit_map_feed(struct jit_map *map, const uint8_t *bytes, size_t size, uint64_t written_at)
{
    while (size) {
        const uint8_t *newline = memchr(bytes, '\n', size);
        size_t length = newline ? (size_t)(newline - bytes) : size;
        size_t room = MAX_LINE_BYTES - map->line.size;

        buffer_append(&map->line, bytes, length < room ? length : room);
        if (!newline)
            break;
        if (jit_map_end_line(map, written_at))
            return -ENOMEM;
        bytes += length + 1;
        size -= length + 1;
    }
    return map->line.failed ? -ENOMEM : 0;
}

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct jit_code *a = left;
    const struct jit_code *b = right;

    return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct jit_code *find_overlap(const struct jit_map *map, const struct jit_code *code)
{
    struct jit_code **node = tfind(code, &map->current, compare_ranges);

    return node ? *node : NULL;
}

static int insert(struct jit_map *map, const struct jit_code *code, uint64_t start, uint64_t end)
{
    if (start >= end)
        return 0;

    size_t name_size = strlen(jit_map_name(map, code)) + 1;
    struct jit_code *copy = malloc(sizeof(*copy) + name_size);
    if (!copy)
        return -ENOMEM;
    *copy = (struct jit_code){start, end, code->written_at, JIT_NAME_FOLLOWS, code->is_reuse};
    memcpy(copy + 1, jit_map_name(map, code), name_size);
    if (tsearch(copy, &map->current, compare_ranges))
        return 0;
    free(copy);
    return -ENOMEM;
}

static int replace(struct jit_map *map, struct jit_code code)
{
    for (struct jit_code *old; (old = find_overlap(map, &code));) {
        code.is_reuse |=
            old->is_reuse || strcmp(jit_map_name(map, old), jit_map_name(map, &code)) != 0;
        tdelete(old, &map->current, compare_ranges);

        bool failed =
            insert(map, old, old->start, code.start) || insert(map, old, code.end, old->end);
        free(old);
        if (failed)
            return -ENOMEM;
    }
    return insert(map, &code, code.start, code.end);
}

int jit_map_advance(struct jit_map *map, uint64_t time)
{
    for (; map->first_waiting < map->waiting.count; map->first_waiting++) {
        const struct jit_code *next = &map->waiting.items[map->first_waiting];

        if (next->written_at > time && find_overlap(map, next))
            return 0;
        if (replace(map, *next))
            return -ENOMEM;
    }
    map->first_waiting = map->waiting.count = map->names.size = 0;
    return 0;
}

const struct jit_code *jit_map_find(const struct jit_map *map, uint64_t address)
{
    struct jit_code point = {.start = address, .end = address + 1};
    const struct jit_code *code = point.end ? find_overlap(map, &point) : NULL;

    for (size_t i = map->first_waiting; !code && i < map->waiting.count; i++)
        if (address >= map->waiting.items[i].start && address < map->waiting.items[i].end)
            code = &map->waiting.items[i];
    return code;
}

void jit_map_free(struct jit_map *map)
{
    tdestroy(map->current, free);
    vec_free(&map->waiting);
    buffer_free(&map->names);
    buffer_free(&map->line);
    *map = (struct jit_map){0};
}
