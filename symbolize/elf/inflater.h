/* Inflates a zlib stream in steps. ISA-L takes about half the time of zlib, and is optional. */
#ifndef PMC_SYMBOLIZE_ELF_INFLATER_H
#define PMC_SYMBOLIZE_ELF_INFLATER_H

#include "internal/cursor.h"

#define INFLATER_MAX_INPUT UINT32_MAX

struct inflater;

/* Borrows the stream. These two give NULL when memory runs out. */
struct inflater *inflater_new(struct cursor stream);
struct inflater *inflater_copy(struct inflater *inflater);

/* Writes the next `size` bytes. Returns 0, -ENOMEM or -EBADMSG. */
int inflater_read(struct inflater *inflater, uint8_t *to, uint32_t size);

/* Whether the stream ends here, with the right checksum. */
bool inflater_finish(struct inflater *inflater);

void inflater_free(struct inflater *inflater);

#endif
