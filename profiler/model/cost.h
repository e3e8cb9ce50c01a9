/* What some samples add up to. */
#ifndef PMC_MODEL_COST_H
#define PMC_MODEL_COST_H

#include <stdint.h>

struct cost {
    uint64_t samples;
    uint64_t weight; /* the sum of their periods */
    double squares;  /* the sum of their squared periods, from which sampling noise follows */
};

static inline struct cost cost_of_sample(uint64_t period)
{
    return (struct cost){1, period, (double)period * (double)period};
}

/* Saturates, so that a part never outweighs its whole, whatever periods a file claims. */
static inline void cost_add(struct cost *sum, const struct cost *more)
{
    sum->samples += more->samples;
    if (__builtin_add_overflow(sum->weight, more->weight, &sum->weight))
        sum->weight = UINT64_MAX;
    sum->squares += more->squares;
}

static inline struct cost cost_scaled(struct cost cost, double scale)
{
    double weight = (double)cost.weight * scale + 0.5;

    if (scale == 1)
        return cost;
    return (struct cost){cost.samples, weight < 0x1p64 ? (uint64_t)weight : UINT64_MAX,
                         cost.squares * scale * scale};
}

static inline double cost_share(const struct cost *part, const struct cost *whole)
{
    return whole->weight ? (double)part->weight / (double)whole->weight : 0;
}

#endif
