#include "symbolize/jit/name_store.h"

#include "internal/inflate.h"

/* An id is a block's place, and below that the offset at which the name starts. */
#define OFFSET_BITS 15
#define BLOCK_BYTES (UINT32_C(1) << OFFSET_BITS)
#define MAX_BLOCKS (NO_ID >> OFFSET_BITS)

/* An ordinary map is smaller than this, and costs no time to compress. */
#define MAX_PLAIN_BYTES (4 << 20)

struct asked_name {
    uint32_t offset;
    char *text;
};

struct name_block {
    struct buffer stored;
    size_t plain_size; /* 0 unless `stored` is compressed */
    uint32_t holds;    /* of its names, and one more while it is open */
    VEC(struct asked_name) asked;
};

static void free_block(struct name_block *block)
{
    if (!block)
        return;
    vec_for_each(name, &block->asked)
        free(name->text);
    vec_free(&block->asked);
    buffer_free(&block->stored);
    free(block);
}

/* Leaves the block as it is if memory runs out. */
static void compress_block(struct name_block *block)
{
    uLongf size = compressBound(block->stored.size);
    uint8_t *scratch = malloc(size);
    struct buffer packed = {0};

    if (scratch &&
        compress2(scratch, &size, block->stored.bytes, block->stored.size, Z_BEST_SPEED) == Z_OK)
        buffer_append(&packed, scratch, size);
    free(scratch);
    if (!packed.size)
        return;
    block->plain_size = block->stored.size;
    buffer_free(&block->stored);
    block->stored = packed;
}

static void close_block(struct name_store *store, uint32_t place)
{
    struct name_block *block = store->blocks.items[place];

    if (store->closed_bytes >= MAX_PLAIN_BYTES)
        compress_block(block);
    store->closed_bytes += block->stored.size;
    name_store_release(store, place << OFFSET_BITS);
}

/* The block that takes the next name, or NULL. */
static struct name_block *open_block(struct name_store *store)
{
    struct name_block *last = store->blocks.count ? store->blocks.items[store->open] : NULL;
    uint32_t last_place = store->open;

    if (last && last->stored.size < BLOCK_BYTES)
        return last;
    while (store->first_free < store->blocks.count && store->blocks.items[store->first_free])
        store->first_free++;
    if (store->first_free == store->blocks.count &&
        (store->first_free == MAX_BLOCKS || vec_push(&store->blocks, NULL)))
        return NULL;

    struct name_block *block = calloc(1, sizeof(*block));
    if (!block)
        return NULL;
    block->holds = 1;
    store->open = store->first_free;
    store->blocks.items[store->open] = block;
    if (last)
        close_block(store, last_place);
    return block;
}

uint32_t name_store_add(struct name_store *store, const char *name)
{
    struct name_block *block = open_block(store);

    if (!block)
        return NO_ID;

    uint32_t id = store->open << OFFSET_BITS | (uint32_t)block->stored.size;
    buffer_append(&block->stored, name, strlen(name) + 1);
    if (block->stored.failed)
        return NO_ID;
    block->holds++;
    return id;
}

void name_store_hold(struct name_store *store, uint32_t id)
{
    store->blocks.items[id >> OFFSET_BITS]->holds++;
}

void name_store_release(struct name_store *store, uint32_t id)
{
    uint32_t place = id >> OFFSET_BITS;
    struct name_block *block = store->blocks.items[place];

    if (--block->holds)
        return;
    store->closed_bytes -= block->stored.size;
    store->blocks.items[place] = NULL;
    store->first_free = place < store->first_free ? place : store->first_free;
    free_block(block);
}

static char *expand_name(const struct name_block *block, uint32_t offset)
{
    uint8_t *plain = malloc(block->plain_size);
    char *text = NULL;

    if (plain && !inflate_exactly(cursor_over(block->stored.bytes, block->stored.size), plain,
                                  block->plain_size))
        text = strdup((const char *)plain + offset);
    free(plain);
    return text;
}

const char *name_store_text(struct name_store *store, uint32_t id)
{
    struct name_block *block = store->blocks.items[id >> OFFSET_BITS];
    uint32_t offset = id & (BLOCK_BYTES - 1);

    if (!block->plain_size)
        return (const char *)block->stored.bytes + offset;
    vec_for_each(name, &block->asked)
        if (name->offset == offset)
            return name->text;

    char *text = expand_name(block, offset);
    if (text && !vec_push(&block->asked, (struct asked_name){offset, text}))
        return text;
    free(text);
    return NULL;
}

void name_store_free(struct name_store *store)
{
    vec_for_each(block, &store->blocks)
        free_block(*block);
    vec_free(&store->blocks);
    *store = (struct name_store){0};
}
