#include "symbolize/elf/inflater.h"

#include <errno.h>
#include <stdlib.h>

#if HAVE_ISAL
#include <isa-l/igzip_lib.h>
typedef struct inflate_state library_state;
#else
#include <zlib.h>
typedef z_stream library_state;
#endif

struct inflater {
    library_state state;
};

#if HAVE_ISAL

struct inflater *inflater_new(struct cursor stream)
{
    struct inflater *inflater = calloc(1, sizeof(*inflater));

    if (inflater) {
        isal_inflate_init(&inflater->state);
        inflater->state.crc_flag = ISAL_ZLIB;
        inflater->state.next_in = (uint8_t *)stream.at;
        inflater->state.avail_in = (uint32_t)stream.left;
    }
    return inflater;
}

struct inflater *inflater_copy(struct inflater *inflater)
{
    struct inflater *copy = malloc(sizeof(*copy));

    if (copy)
        *copy = *inflater;
    return copy;
}

int inflater_read(struct inflater *inflater, uint8_t *to, uint32_t size)
{
    inflater->state.next_out = to;
    inflater->state.avail_out = size;
    return isal_inflate(&inflater->state) == ISAL_DECOMP_OK && !inflater->state.avail_out
               ? 0
               : -EBADMSG;
}

bool inflater_finish(struct inflater *inflater)
{
    struct inflate_state *state = &inflater->state;
    uint8_t excess;

    state->next_out = &excess;
    state->avail_out = 1;
    bool is_sound = isal_inflate(state) == ISAL_DECOMP_OK;
    state->next_out = NULL;
    return is_sound && state->avail_out && state->block_state == ISAL_BLOCK_FINISH;
}

void inflater_free(struct inflater *inflater)
{
    free(inflater);
}

#else

struct inflater *inflater_new(struct cursor stream)
{
    struct inflater *inflater = malloc(sizeof(*inflater));

    if (!inflater)
        return NULL;
    inflater->state = (z_stream){.next_in = (Bytef *)stream.at, .avail_in = (uInt)stream.left};
    if (inflateInit(&inflater->state) == Z_OK)
        return inflater;
    free(inflater);
    return NULL;
}

struct inflater *inflater_copy(struct inflater *inflater)
{
    struct inflater *copy = malloc(sizeof(*copy));

    if (copy && inflateCopy(&copy->state, &inflater->state) == Z_OK)
        return copy;
    free(copy);
    return NULL;
}

int inflater_read(struct inflater *inflater, uint8_t *to, uint32_t size)
{
    inflater->state.next_out = to;
    inflater->state.avail_out = size;

    int status = inflate(&inflater->state, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR)
        return -ENOMEM;
    return (status == Z_OK || status == Z_STREAM_END) && !inflater->state.avail_out ? 0 : -EBADMSG;
}

bool inflater_finish(struct inflater *inflater)
{
    uint8_t excess;

    inflater->state.next_out = &excess;
    inflater->state.avail_out = 1;
    bool has_ended = inflate(&inflater->state, Z_FINISH) == Z_STREAM_END;
    inflater->state.next_out = NULL;
    return has_ended && inflater->state.avail_out;
}

void inflater_free(struct inflater *inflater)
{
    if (inflater)
        inflateEnd(&inflater->state);
    free(inflater);
}

#endif
