/*
 * Extra threads that take turns at the recorder's work while the machine is crowded.
 *
 * The scheduler shares a CPU equally among threads. Beside 100 busy ones, a thread without the
 * privilege to raise its priority gets 1% of it, in turns that can lie 400 ms apart: too little to
 * resolve samples, and too seldom to empty a ring. A crew has a share for each member, and
 * whichever member gets a turn does the work that is waiting.
 */
#ifndef PMC_CAPTURE_CREW_H
#define PMC_CAPTURE_CREW_H

#include <stdbool.h>

struct crew;

/*
 * Starts no thread yet. Members call `work` at any time, several at once. It should be brief, give
 * up if another is at it, and return whether more is waiting. NULL when memory runs out.
 */
struct crew *crew_new(bool (*work)(void *context), void *context);

/*
 * For work that cannot wait the 100 ms that starting threads may take in a crowd. Starts some now,
 * and has one of them look out for a crowd.
 */
void crew_stand_by(struct crew *crew);

/* Fits the crew to the number of runnable threads. Returns whether it is at work. */
bool crew_adjust(struct crew *crew);

/* Waits for the members to end. */
void crew_free(struct crew *crew);

#endif
