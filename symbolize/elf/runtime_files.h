/* The place for files that spare the next run some work: private to the user, and gone at boot. */
#ifndef PMC_SYMBOLIZE_ELF_RUNTIME_FILES_H
#define PMC_SYMBOLIZE_ELF_RUNTIME_FILES_H

#include <stddef.h>
#include <sys/uio.h>

/* An O_PATH descriptor. Negative unless only we can put files there. */
int runtime_directory_open(void);

/* A descriptor for reading. Negative unless it is a plain file that only we can read or write. */
int runtime_file_open(const char *name);

/*
 * Replaces the file. Only the next run's speed depends on it, so a failure is not reported. There
 * is no lock: the contents need a checksum, by which a reader tells a half-written file.
 */
void runtime_file_write(const char *name, const struct iovec *parts, int count);

#endif
