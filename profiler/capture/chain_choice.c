#include "profiler/capture/chain_choice.h"

#include "internal/clock.h"

/* A change of counters costs each thread the part of a period that it has run. */
#define TRIAL_SAMPLES_PER_THREAD 50
/* A register that is no frame pointer seldom leads this far. */
#define LONG_CHAIN 4
/* A thread that is born during a change can inherit the old state. */
#define REPEAT_AFTER (20 * NS_PER_MS)

void chain_choice_note(struct chain_choice *choice, const struct record *record)
{
    choice->forks += record->kind == RECORD_FORK;
    choice->exits += record->kind == RECORD_EXIT;
    if (record->kind != RECORD_SAMPLE)
        return;
    choice->samples++;
    choice->long_chains += record->sample.user_chain.length >= LONG_CHAIN;
}

static bool is_useless(const struct chain_choice *choice)
{
    uint64_t threads = 1 + (choice->forks > choice->exits ? choice->forks - choice->exits : 0);

    return choice->samples >= TRIAL_SAMPLES_PER_THREAD * threads &&
           choice->long_chains < choice->samples / 4;
}

bool chain_choice_update(struct chain_choice *choice, bool was_wanted, uint64_t now)
{
    bool was_dropped = choice->state == CHAIN_DROPPED;

    if (was_wanted)
        choice->state = CHAIN_KEPT;
    else if (choice->state == CHAIN_ON_TRIAL && is_useless(choice))
        choice->state = CHAIN_DROPPED;
    if (was_dropped != (choice->state == CHAIN_DROPPED)) {
        choice->repeat_time = now + REPEAT_AFTER;
        return true;
    }
    if (!choice->repeat_time || now < choice->repeat_time)
        return false;
    choice->repeat_time = 0;
    return true;
}
