#include "symbolize/jit/jit_map.h"

#include <ctype.h>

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

static const struct jit_code *first_overlap(const struct jit_map *map, uint64_t start, uint64_t end)
{
    const struct jit_code *code = code_table_next(&map->current, start);

    return code && code->start < end ? code : NULL;
}

/* Enters a part of the code, which may be empty. */
static int insert(struct jit_map *map, struct jit_code code, uint64_t start, uint64_t end)
{
    if (start >= end)
        return 0;
    code.start = start;
    code.end = end;
    if (code_table_insert(&map->current, &code))
        return -ENOMEM;
    name_store_hold(&map->names, code.name);
    return 0;
}

/* Takes over a hold of the code's name, unless it fails. */
static int replace(struct jit_map *map, struct jit_code code)
{
    for (const struct jit_code *found; (found = first_overlap(map, code.start, code.end));) {
        struct jit_code old = *found;

        code.is_reuse |= old.is_reuse || old.name_hash != code.name_hash;
        code_table_remove(&map->current, old.start);
        if (insert(map, old, old.start, code.start) || insert(map, old, code.end, old.end))
            return -ENOMEM;
        name_store_release(&map->names, old.name);
    }
    return code_table_insert(&map->current, &code);
}

static int fill_gaps(struct jit_map *map, struct jit_code code)
{
    for (uint64_t at = code.start; at < code.end;) {
        const struct jit_code *next = first_overlap(map, at, code.end);
        uint64_t gap = at;

        at = next ? next->end : code.end;
        if (insert(map, code, gap, next ? next->start : code.end))
            return -ENOMEM;
    }
    return 0;
}

/* Waiting lines fill the gaps that they cover, so a line that overlaps nothing may pass them. */
static int add_code(struct jit_map *map, struct jit_code code, uint64_t written_at)
{
    if ((!map->waiting.count && written_at <= map->time) ||
        !first_overlap(map, code.start, code.end))
        return replace(map, code);
    if (vec_push(&map->waiting, (struct waiting_code){code, written_at}))
        return -ENOMEM;
    return fill_gaps(map, code);
}

int jit_map_end_line(struct jit_map *map, uint64_t written_at)
{
    struct jit_code code = {0};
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
    code.name = name_store_add(&map->names, text);
    code.name_hash = (uint32_t)hash_bytes(text, strlen(text)) >> 1;
    return code.name == NO_ID ? -ENOMEM : add_code(map, code, written_at);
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

int jit_map_advance(struct jit_map *map, uint64_t time)
{
    map->time = time;
    for (; map->first_waiting < map->waiting.count; map->first_waiting++) {
        const struct waiting_code *next = &map->waiting.items[map->first_waiting];

        if (next->written_at > time)
            break;
        if (replace(map, next->code))
            return -ENOMEM;
    }
    /* A map that never stops growing may always have a line that waits. */
    if (map->first_waiting > map->waiting.count / 2) {
        map->waiting.count -= map->first_waiting;
        memmove(map->waiting.items, map->waiting.items + map->first_waiting,
                map->waiting.count * sizeof(*map->waiting.items));
        map->first_waiting = 0;
    }
    return 0;
}

const struct jit_code *jit_map_find(const struct jit_map *map, uint64_t address)
{
    const struct jit_code *code = code_table_next(&map->current, address);

    return code && code->start <= address ? code : NULL;
}

void jit_map_free(struct jit_map *map)
{
    code_table_free(&map->current);
    vec_free(&map->waiting);
    name_store_free(&map->names);
    buffer_free(&map->line);
    *map = (struct jit_map){0};
}
