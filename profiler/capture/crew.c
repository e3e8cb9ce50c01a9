#include "profiler/capture/crew.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "internal/clock.h"
#include "internal/thread.h"
#include "os/cpus.h"

#define MEMBERS_MAX 48
#define MEMBERS_ON_STANDBY 24
#define CROWDED_THREADS 8    /* runnable, for each CPU */
#define THREADS_PER_MEMBER 2 /* of those, which gives the crew up to a third of a CPU */
#define TURN_INTERVAL (2 * NS_PER_MS)
#define LOOK_INTERVAL (4 * NS_PER_MS)
/* A crowd comes in waves, and a member that has slept through one is late for the next. */
#define LINGER NS_PER_SECOND

struct member {
    struct crew *crew;
    pthread_t thread;
};

struct crew {
    bool (*work)(void *context);
    void *context;
    unsigned cpu_count;

    /* Changed under the lock, which a member at work never waits for. */
    atomic_uint wanted; /* so many members are at work, and the rest wait */
    atomic_bool is_ending, has_lookout;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed;
    struct member members[MEMBERS_MAX];
    unsigned started;
    uint64_t next_look, wanted_until;
};

static void *run_member(void *argument);

/* The target may share a limit on threads with us, so on reaching one the crew ends for good. */
static void start_members(struct crew *crew, unsigned count)
{
    for (; crew->started < count; crew->started++) {
        struct member *member = &crew->members[crew->started];

        member->crew = crew;
        if (thread_start(&member->thread, run_member, member)) {
            crew->wanted = 0;
            crew->is_ending = true;
            pthread_cond_broadcast(&crew->changed);
            return;
        }
    }
}

/* Call it with the lock held. */
static void fit_to_crowd(struct crew *crew, uint64_t now)
{
    if (now < crew->next_look || crew->is_ending)
        return;
    crew->next_look = now + LOOK_INTERVAL;

    unsigned crowd = cpus_runnable_threads() / crew->cpu_count;
    unsigned wanted = crowd < CROWDED_THREADS ? 0 : crowd / THREADS_PER_MEMBER;
    if (wanted > MEMBERS_MAX)
        wanted = MEMBERS_MAX;
    if (wanted < crew->wanted && now < crew->wanted_until)
        return;
    crew->wanted_until = now + LINGER;
    if (atomic_exchange(&crew->wanted, wanted) < wanted)
        pthread_cond_broadcast(&crew->changed);
    start_members(crew, wanted);
}

/* Members wake one after another, each in a slot of its own. */
static void await_turn(unsigned position, unsigned wanted)
{
    uint64_t now = monotonic_ns(), round = wanted * TURN_INTERVAL;
    uint64_t time = now - (now + position * TURN_INTERVAL) % round + round;
    struct timespec turn = {(time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND)};

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &turn, NULL);
}

static void await_call(struct crew *crew, unsigned position)
{
    pthread_mutex_lock(&crew->lock);
    while (position >= crew->wanted && !crew->is_ending)
        pthread_cond_wait(&crew->changed, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}

static void *run_member(void *argument)
{
    struct member *member = argument;
    struct crew *crew = member->crew;
    unsigned position = (unsigned)(member - crew->members);

    while (!crew->is_ending) {
        unsigned wanted = crew->wanted;

        if (!wanted && !position && crew->has_lookout) {
            await_turn(0, LOOK_INTERVAL / TURN_INTERVAL);
            crew_adjust(crew);
            continue;
        }
        if (position >= wanted) {
            await_call(crew, position);
            continue;
        }

        bool has_more = crew->work(crew->context);
        crew_adjust(crew);
        /* If the CPU must be given up, it had better be here than in the middle of the work. */
        if (has_more)
            sched_yield();
        else
            await_turn(position, wanted);
    }
    return NULL;
}

struct crew *crew_new(bool (*work)(void *context), void *context)
{
    struct crew *crew = malloc(sizeof(*crew));
    struct cpus online;

    cpus_online(&online);
    if (crew)
        *crew = (struct crew){.work = work,
                              .context = context,
                              .cpu_count = cpus_count(&online),
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    return crew;
}

void crew_stand_by(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->has_lookout = true;
    start_members(crew, MEMBERS_ON_STANDBY);
    pthread_mutex_unlock(&crew->lock);
}

bool crew_adjust(struct crew *crew)
{
    if (pthread_mutex_trylock(&crew->lock) == 0) {
        fit_to_crowd(crew, monotonic_ns());
        pthread_mutex_unlock(&crew->lock);
    }
    return crew->wanted != 0;
}

void crew_free(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->is_ending = true;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    for (unsigned i = 0; i < crew->started; i++)
        pthread_join(crew->members[i].thread, NULL);
    free(crew);
}
