/*
 * Shares the taking of a source's records between the thread that owns a capture and a crew. The
 * owner has that work to itself except between shared_work_leave and shared_work_return.
 *
 * Every function accepts NULL, which stands for an owner without a crew.
 */
#ifndef PMC_CAPTURE_SHARED_WORK_H
#define PMC_CAPTURE_SHARED_WORK_H

#include "profiler/capture/priority.h"
#include "profiler/source/source.h"

#define CROWDED_WORK (SHORT_SLICE / 2) /* so that a thread is seldom preempted with the lock */

/* Passes on records until `deadline`. Returns the last enum source_status, or a negative errno. */
typedef int record_taker(void *context, uint64_t deadline, struct error *error);

struct shared_work;

/* Borrows the source, which has started and has `catch_up`. NULL when memory runs out. */
struct shared_work *shared_work_new(struct source *source, record_taker *take, void *context);
void shared_work_free(struct shared_work *work);

/* The failure that a member of the crew has met, or 0. */
int shared_work_failure(const struct shared_work *work, struct error *error);

/* Fits the crew to the machine's load, and returns whether it is at work. */
bool shared_work_has_help(struct shared_work *work);

void shared_work_leave(struct shared_work *work);
void shared_work_return(struct shared_work *work);

#endif
