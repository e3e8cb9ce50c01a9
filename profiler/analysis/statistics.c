#include "profiler/analysis/statistics.h"

#include <math.h>

#define BISECTIONS 48
#define LARGEST_NORMAL_CRITICAL 40
/* With one degree of freedom, t is so wide that a third recording would hide every change. */
#define MIN_FREEDOM 2

/* One side's estimate, with the bounds that sampling noise alone allows. */
struct estimate {
    double value, low, high;
    double scatter;        /* the sum of the runs' squared deviations from their mean */
    double effective_runs; /* fewer than there are when some outweigh others */
};

void series_add(struct series *series, const struct cost *part, const struct cost *whole)
{
    double share = cost_share(part, whole);

    cost_add(&series->sum, part);
    series->shares += share;
    series->squared_shares += share * share;
    series->squared_weights += (double)part->weight * (double)part->weight;
}

static double normal_critical(double risk)
{
    double low = 0, high = LARGEST_NORMAL_CRITICAL;

    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;

        *(erfc(middle / M_SQRT2) > risk ? &low : &high) = middle;
    }
    return high;
}

/* P(|t| < sqrt(freedom) tan(angle)), which whole degrees of freedom make a finite sum. */
static double student_within(double angle, unsigned freedom)
{
    bool is_odd = freedom % 2;
    double cosine = cos(angle);
    double term = is_odd ? cosine : 1;
    double sum = 0;

    for (unsigned power = is_odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return is_odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

static double student_critical(double risk, unsigned freedom)
{
    double low = 0, high = M_PI_2;

    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;

        *(1 - student_within(middle, freedom) > risk ? &low : &high) = middle;
    }
    return sqrt(freedom) * tan(high);
}

static unsigned freedom_of(const struct runs runs[SIDE_COUNT])
{
    return runs[SIDE_OLD].count + runs[SIDE_NEW].count - 2;
}

struct critical_values critical_values_for(double risk, const struct runs runs[SIDE_COUNT])
{
    unsigned freedom = freedom_of(runs);

    return (struct critical_values){
        .sampling = normal_critical(risk),
        .spread =
            freedom ? student_critical(risk, freedom < MIN_FREEDOM ? MIN_FREEDOM : freedom) : 0,
    };
}

static double square(double value)
{
    return value * value;
}

/* How many samples of equal period would be as precise as these. */
static double effective_samples(const struct cost *part, const struct cost *whole)
{
    double share = cost_share(part, whole);
    double squared_whole = square((double)whole->weight);
    double overall = squared_whole / whole->squares;
    double variance =
        (part->squares * square(1 - share) + (whole->squares - part->squares) * square(share)) /
        squared_whole;

    return variance > 0 && share > 0 && share < 1 ? fmin(overall, share * (1 - share) / variance)
                                                  : overall;
}

/*
 * On the arcsine scale a share's noise does not depend on the share, so the bounds hold for a
 * function with few samples or none. Each bound is widened by one sample.
 */
static struct estimate estimate_share(const struct series *series, const struct runs *runs,
                                      double critical)
{
    const struct cost *whole = &runs->whole.sum;
    double share = cost_share(&series->sum, whole);
    double samples = effective_samples(&series->sum, whole);
    double step = critical / (2 * sqrt(samples));

    return (struct estimate){
        .value = share,
        .low = square(sin(fmax(0, asin(sqrt(share * samples / (samples + 1))) - step))),
        .high = square(sin(fmin(M_PI_2, asin(sqrt((share * samples + 1) / (samples + 1))) + step))),
        .scatter = series->squared_shares - square(series->shares) / runs->count,
        .effective_runs = square((double)whole->weight) / runs->whole.squared_weights,
    };
}

/* The same for a count, whose noise is constant on the square-root scale. */
static struct estimate estimate_cost(const struct series *series, const struct runs *runs,
                                     double critical)
{
    const struct cost *typical = series->sum.weight ? &series->sum : &runs->whole.sum;
    double period = typical->squares / (double)typical->weight;
    double weight = (double)series->sum.weight;

    if (runs->longest_period > 0)
        period = fmin(period, runs->longest_period);
    return (struct estimate){
        .value = weight / runs->count,
        .low = square(fmax(0, sqrt(weight / period) - critical / 2)) * period / runs->count,
        .high = square(sqrt(weight / period + 1) + critical / 2) * period / runs->count,
        .scatter = series->squared_weights - square(weight) / runs->count,
        .effective_runs = runs->count,
    };
}

/* Each end of the interval is the wider of two: from sampling noise, and from the runs' spread. */
static struct change combine(struct estimate before, struct estimate after,
                             const struct runs runs[SIDE_COUNT], struct critical_values critical)
{
    unsigned freedom = freedom_of(runs);
    double variance = freedom ? fmax(0, before.scatter + after.scatter) / freedom : 0;
    double spread =
        critical.spread * sqrt(variance / before.effective_runs + variance / after.effective_runs);
    double down = hypot(after.value - after.low, before.high - before.value);
    double up = hypot(after.high - after.value, before.value - before.low);

    return (struct change){
        .before = before.value,
        .after = after.value,
        .low = after.value - before.value - fmax(down, spread),
        .high = after.value - before.value + fmax(up, spread),
    };
}

struct change change_in_share(const struct series series[SIDE_COUNT],
                              const struct runs runs[SIDE_COUNT], struct critical_values critical)
{
    struct change change = combine(
        estimate_share(&series[SIDE_OLD], &runs[SIDE_OLD], critical.sampling),
        estimate_share(&series[SIDE_NEW], &runs[SIDE_NEW], critical.sampling), runs, critical);

    change.low = fmax(change.low, -1);
    change.high = fmin(change.high, 1);
    return change;
}

struct change change_in_cost(const struct series series[SIDE_COUNT],
                             const struct runs runs[SIDE_COUNT], struct critical_values critical)
{
    return combine(estimate_cost(&series[SIDE_OLD], &runs[SIDE_OLD], critical.sampling),
                   estimate_cost(&series[SIDE_NEW], &runs[SIDE_NEW], critical.sampling), runs,
                   critical);
}
