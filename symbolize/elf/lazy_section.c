/*
 * A stream can only be read forwards, so the inflater is copied at the start of each piece. That
 * lets a piece that was dropped be inflated again by itself.
 */
#include "symbolize/elf/lazy_section.h"

#include <errno.h>
#include <stdlib.h>

#include "symbolize/elf/inflater.h"
#include "symbolize/elf/mapped.h"

#define MAX_PIECES 64        /* each copy of the inflater takes up to 87 KB */
#define MAX_TIMES_INFLATED 3 /* then a piece stays, so that no order of reading takes long */
#define DWARF64_ESCAPE 0xffffffff
#define MAX_LENGTH_BYTES 12

struct lazy_piece {
    struct inflater *start; /* NULL until the stream has come this far */
    uint64_t holds;
    unsigned times_inflated;
    bool is_present;
};

struct lazy_section {
    uint8_t *bytes;
    size_t size, piece_size;
    struct progress *progress;
    struct inflater *front;
    size_t passed; /* how many pieces `front` has given */
    int error;
    struct lazy_piece pieces[MAX_PIECES];
};

struct lazy_section *lazy_section_new(struct cursor stream, uint8_t *place, size_t size,
                                      size_t least_piece, struct progress *progress)
{
    struct lazy_section *section = malloc(sizeof(*section));
    struct inflater *front = section ? inflater_new(stream) : NULL;

    if (!front) {
        free(section);
        return NULL;
    }
    *section = (struct lazy_section){
        .bytes = place,
        .size = size,
        .piece_size = (size / MAX_PIECES / least_piece + 1) * least_piece,
        .progress = progress,
        .front = front,
        .error = stream.left > INFLATER_MAX_INPUT ? -EBADMSG : 0,
    };
    return section;
}

void lazy_section_free(struct lazy_section *section)
{
    if (!section)
        return;
    for (size_t i = 0; i < MAX_PIECES; i++)
        inflater_free(section->pieces[i].start);
    inflater_free(section->front);
    free(section);
}

static size_t size_of_piece(const struct lazy_section *section, size_t index)
{
    size_t left = section->size - index * section->piece_size;

    return left < section->piece_size ? left : section->piece_size;
}

static void drop_unheld_pieces(struct lazy_section *section)
{
    for (size_t i = 0; i < section->passed; i++) {
        struct lazy_piece *piece = &section->pieces[i];

        if (piece->is_present && !piece->holds && piece->times_inflated < MAX_TIMES_INFLATED) {
            mapped_drop(section->bytes + i * section->piece_size, size_of_piece(section, i));
            piece->is_present = false;
        }
    }
}

static int inflate_piece(struct lazy_section *section, size_t index, struct inflater *inflater)
{
    size_t offset = index * section->piece_size;
    size_t size = size_of_piece(section, index);

    if (!progress_keep_going(section->progress, "inflating debug information", offset,
                             section->size))
        return -ECANCELED;
    drop_unheld_pieces(section);
    if (size > UINT32_MAX || mapped_commit(section->bytes + offset, size))
        return -ENOMEM;
    section->pieces[index].is_present = true;
    section->pieces[index].times_inflated++;
    return inflater_read(inflater, section->bytes + offset, (uint32_t)size);
}

static int inflate_next_piece(struct lazy_section *section)
{
    size_t index = section->passed++;

    section->pieces[index].start = inflater_copy(section->front);
    if (!section->pieces[index].start)
        return -ENOMEM;

    int result = inflate_piece(section, index, section->front);
    bool is_last = section->size - index * section->piece_size <= section->piece_size;
    return !result && is_last && !inflater_finish(section->front) ? -EBADMSG : result;
}

static void make_present(struct lazy_section *section, size_t index)
{
    struct lazy_piece *piece = &section->pieces[index];

    while (!section->error && section->passed <= index)
        section->error = inflate_next_piece(section);
    if (section->error || piece->is_present)
        return;

    struct inflater *inflater = inflater_copy(piece->start);
    section->error = inflater ? inflate_piece(section, index, inflater) : -ENOMEM;
    inflater_free(inflater);
}

struct piece_range {
    size_t first, end;
};

static struct piece_range pieces_of(const struct lazy_section *section,
                                    struct section_extent extent)
{
    if (!section || !extent.size || extent.offset >= section->size)
        return (struct piece_range){0};

    size_t offset = (size_t)extent.offset;
    size_t end =
        extent.size < section->size - offset ? offset + (size_t)extent.size : section->size;
    return (struct piece_range){offset / section->piece_size, (end - 1) / section->piece_size + 1};
}

void lazy_section_hold(struct lazy_section *section, struct section_extent extent)
{
    struct piece_range range = pieces_of(section, extent);

    for (size_t i = range.first; i < range.end; i++)
        section->pieces[i].holds++;
    for (size_t i = range.first; i < range.end; i++)
        make_present(section, i);
}

void lazy_section_release(struct lazy_section *section, struct section_extent extent)
{
    struct piece_range range = pieces_of(section, extent);

    for (size_t i = range.first; i < range.end; i++)
        section->pieces[i].holds--;
}

struct section_extent lazy_section_unit_at(struct lazy_section *section, uint64_t offset)
{
    struct section_extent length_field = {offset, MAX_LENGTH_BYTES};

    if (!section || offset >= section->size)
        return (struct section_extent){.offset = offset};

    size_t left = section->size - (size_t)offset;
    struct cursor at = cursor_over(section->bytes + offset, left);

    lazy_section_hold(section, length_field);
    uint64_t length = cursor_u32(&at);
    cursor_take(&at, length == DWARF64_ESCAPE ? cursor_u64(&at) : length);
    lazy_section_release(section, length_field);
    return (struct section_extent){offset, left - at.left};
}

int lazy_section_error(const struct lazy_section *section)
{
    return section ? section->error : 0;
}
