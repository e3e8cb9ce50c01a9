/* A way to read Python stacks at the instant of each of a source's samples. */
#ifndef PMC_RESOLVE_PYTHON_READER_H
#define PMC_RESOLVE_PYTHON_READER_H

#include "internal/cursor.h"
#include "profiler/resolve/python/messages.h"
#include "profiler/source/source.h"

struct python_reader;

/* Takes one of the messages of messages.h. Returns 0 or -ENOMEM. */
typedef int python_receiver(void *context, struct cursor message);

/* All are called by the thread that resolves samples. */
struct python_reader_ops {
    /* Reads this process from now on. After one failure, it is not called again. */
    int (*watch)(struct python_reader *reader, int32_t pid, const struct python_target *target,
                 struct error *error);
    void (*forget)(struct python_reader *reader, int32_t pid);

    /* Passes on the messages so far, which cover every sample that the source has given. */
    int (*fetch)(struct python_reader *reader, python_receiver *receive, void *context);

    /* Call it after the source has been freed. */
    void (*free)(struct python_reader *reader);
};

/* An implementation embeds this as its first member. */
struct python_reader {
    const struct python_reader_ops *ops;
    uint64_t clock_offset; /* from a message's time to a record's; it may wrap around */
    uint64_t tolerance;    /* how far apart the times of a stack and its sample can be */
};

static inline void python_reader_free(struct python_reader *reader)
{
    if (reader)
        reader->ops->free(reader);
}

/* Either may be NULL. */
struct python_readers {
    struct python_reader *samples;
    struct python_reader *snapshots; /* for the stacks of blocked threads that come from /proc */
};

static inline void python_readers_free(const struct python_readers *readers)
{
    python_reader_free(readers->samples);
    python_reader_free(readers->snapshots);
}

#endif
