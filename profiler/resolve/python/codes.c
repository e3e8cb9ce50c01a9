#include "profiler/resolve/python/codes.h"

#include "profiler/model/text.h"
#include "profiler/resolve/python/line_table.h"
#include "profiler/resolve/python/messages.h"

/* A program may compile new code for ever. Samples in what does not fit keep their native frames.
 */
#define MAX_BYTES (64 << 20)

/* Appends it as UTF-8, with its terminator. */
static void append_text(struct buffer *to, struct cursor room, struct python_text text)
{
    struct cursor characters = cursor_split(&room, text.size);
    bool is_known =
        text.character_size == 1 || text.character_size == 2 || text.character_size == 4;
    char bytes[4];

    if (!is_known || !characters.left)
        buffer_append_text(to, "[unnamed]");
    while (is_known && characters.left) {
        uint32_t character = (uint32_t)cursor_uint(&characters, text.character_size);

        /* That is how Python keeps the bytes of a file name that are not UTF-8. */
        if (character >= 0xdc80 && character <= 0xdcff)
            buffer_uint(to, character & 0xff, 1);
        else
            buffer_append(
                to, bytes,
                text_encode(character && character <= 0x10ffff ? character : TEXT_REPLACEMENT,
                            bytes));
    }
    buffer_uint(to, 0, 1);
}

static struct python_text take_text(struct cursor *message)
{
    uint16_t size = cursor_u16(message);

    return (struct python_text){size, cursor_u16(message)};
}

/* Gives the id of the code that the rest of the message describes, or NO_ID without room for it. */
static int intern(struct python_codes *codes, struct python_code code, struct cursor message,
                  uint32_t *id)
{
    struct python_text name = take_text(&message), file = take_text(&message);
    struct buffer contents = {0};

    append_text(&contents, cursor_split(&message, PYTHON_NAME_BYTES), name);
    size_t file_start = contents.size;
    append_text(&contents, cursor_split(&message, PYTHON_FILE_BYTES), file);
    size_t table_start = contents.size;
    buffer_append(&contents, message.at, message.left);
    if (contents.failed) {
        buffer_free(&contents);
        return -ENOMEM;
    }

    uint64_t hash = hash_mix(hash_bytes(contents.bytes, contents.size),
                             (uint64_t)code.minor << 32 | code.first_line);
    *id = id_map_get(&codes->by_contents, hash);
    if (*id != NO_ID || message.failed || codes->bytes > MAX_BYTES) {
        buffer_free(&contents);
        return 0;
    }
    code.name = (char *)contents.bytes;
    code.file = code.name + file_start;
    code.line_table = cursor_over(contents.bytes + table_start, contents.size - table_start);
    if (vec_push(&codes->all, code)) {
        buffer_free(&contents);
        return -ENOMEM;
    }
    codes->bytes += contents.capacity + sizeof(code);
    *id = (uint32_t)codes->all.count - 1;
    return id_map_put(&codes->by_contents, hash, *id);
}

int python_codes_add(struct python_codes *codes, struct python_keys *keys, struct cursor message)
{
    struct python_code code = {.last_offset = -1};
    uint32_t id;

    cursor_u16(&message); /* its kind */
    code.minor = cursor_u16(&message);
    code.first_line = code.last_line = cursor_u32(&message);

    uint64_t key = cursor_u64(&message);
    uint64_t epoch = PYTHON_EPOCH(cursor_u64(&message));
    if (intern(codes, code, message, &id))
        return -ENOMEM;
    if (keys->epochs[epoch % 2] != epoch)
        id_map_free(&keys->ids[epoch % 2]);
    keys->epochs[epoch % 2] = epoch;
    return id == NO_ID ? 0 : id_map_put(&keys->ids[epoch % 2], key, id);
}

uint32_t python_keys_find(const struct python_keys *keys, uint64_t key, uint64_t time)
{
    return id_map_get(&keys->ids[PYTHON_EPOCH(time) % 2], key);
}

uint32_t python_codes_line(struct python_codes *codes, uint32_t id, int32_t offset)
{
    struct python_code *code = &codes->all.items[id];

    if (offset != code->last_offset)
        code->last_line = python_line_at(code->line_table, code->minor, code->first_line, offset);
    code->last_offset = offset;
    return code->last_line;
}

void python_codes_free(struct python_codes *codes)
{
    vec_for_each(code, &codes->all)
        free(code->name);
    vec_free(&codes->all);
    id_map_free(&codes->by_contents);
}

void python_keys_free(struct python_keys *keys)
{
    id_map_free(&keys->ids[0]);
    id_map_free(&keys->ids[1]);
}
