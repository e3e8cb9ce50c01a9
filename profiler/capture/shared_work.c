#include "profiler/capture/shared_work.h"

#include <pthread.h>
#include <stdatomic.h>

#include "profiler/capture/crew.h"

/* From this rate, an ordinary user's rings are full before a crew could be started. */
#define URGENT_FREQUENCY 4000

struct shared_work {
    struct source *source;
    record_taker *take;
    void *context;
    struct crew *crew;
    atomic_bool owner_wants_lock;

    pthread_mutex_t lock; /* guards all that `take` touches, and the fields below */
    int crew_result;
    struct error crew_error;
};

static uint64_t total_frequency(const struct source *source)
{
    uint64_t total = 0;

    vec_for_each(event, &source->events)
        total += event->frequency;
    return total;
}

static bool work_in_crew(void *context)
{
    struct shared_work *work = context;
    uint64_t deadline = monotonic_ns() + CROWDED_WORK;

    if (work->source->ops->catch_up(work->source, deadline))
        return true;
    if (pthread_mutex_trylock(&work->lock))
        return false;
    if (work->crew_result >= 0)
        work->crew_result = work->take(work->context, deadline, &work->crew_error);

    bool has_more = work->crew_result == SOURCE_RECORD;
    pthread_mutex_unlock(&work->lock);
    return has_more && !work->owner_wants_lock;
}

struct shared_work *shared_work_new(struct source *source, record_taker *take, void *context)
{
    struct shared_work *work = malloc(sizeof(*work));
    struct crew *crew = work ? crew_new(work_in_crew, work) : NULL;

    if (!crew) {
        free(work);
        return NULL;
    }
    *work = (struct shared_work){.source = source,
                                 .take = take,
                                 .context = context,
                                 .crew = crew,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&work->lock);
    if (total_frequency(source) >= URGENT_FREQUENCY)
        crew_stand_by(crew);
    return work;
}

void shared_work_free(struct shared_work *work)
{
    if (!work)
        return;
    crew_free(work->crew);
    pthread_mutex_unlock(&work->lock);
    free(work);
}

int shared_work_failure(const struct shared_work *work, struct error *error)
{
    if (!work || work->crew_result >= 0)
        return 0;
    *error = work->crew_error;
    return work->crew_result;
}

bool shared_work_has_help(struct shared_work *work)
{
    return work && crew_adjust(work->crew);
}

void shared_work_leave(struct shared_work *work)
{
    if (work)
        pthread_mutex_unlock(&work->lock);
}

void shared_work_return(struct shared_work *work)
{
    if (!work)
        return;
    work->owner_wants_lock = true;
    pthread_mutex_lock(&work->lock);
    work->owner_wants_lock = false;
}
