/* Recordings of random profiles, in memory, and their samples as text. */
#ifndef PMC_TESTS_MEMORY_RECORDING_H
#define PMC_TESTS_MEMORY_RECORDING_H

#include "internal/buffer.h"
#include "profiler/format/recording.h"

/* One line a sample. `coarse` leaves out lines and inlined calls, which a cut file may lack. */
struct transcript {
    VEC(char *) full;
    VEC(char *) coarse;
};

struct reading {
    int result;
    struct error error;
    struct catalog *catalog;
    struct transcript transcript;
};

struct recipe {
    uint64_t seed;
    unsigned flushes;
    unsigned samples_per_flush;
    bool with_epochs;
};

/* Also gives what a reader should find. */
struct buffer write_random_recording(struct recipe recipe, struct transcript *expected);

int memory_file(void);
struct buffer take_contents(int fd);

/* `bytes` must start with the magic. */
struct reading read_recording(const uint8_t *bytes, size_t size);
bool reading_warns(const struct reading *reading, const char *words);

void transcript_free(struct transcript *transcript);
void reading_free(struct reading *reading);

#endif
