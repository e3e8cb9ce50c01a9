#include "profiler/selftest/timer_check.h"

#include <inttypes.h>

#include "profiler/source/timer/timer_source.h"

#define PATIENCE (5 * NS_PER_SECOND)
#define QUEUE_BYTES (1 << 20)

static int await_sample(struct target *target, struct source *source, struct error *error)
{
    struct record record = {0};
    int result = source->ops->start(source, error);

    if (result == 0)
        result = source->ops->enable(source, error);
    if (result == 0)
        result = target_start(target, error);
    while (result >= 0 && target_poll(target) != TARGET_ENDED) {
        result = source->ops->next(source, &record, error);
        if (result == SOURCE_RECORD && record.kind == RECORD_SAMPLE)
            return 0;
        if (result != SOURCE_RECORD)
            target_wait(target, NS_PER_MS);
    }
    return result < 0 ? result
                      : error_set(error, ENODATA,
                                  "a busy shell yields no samples by timers, so only perf events "
                                  "can profile here");
}

struct check timer_check_run(void)
{
    /* The loop ends by itself, should the doctor be killed. */
    static char shell[] = "sh", flag[] = "-c", loop[] = "while kill -0 $PPID; do :; done";
    struct target_spec spec = {.command = (char *[]){shell, flag, loop, NULL},
                               .duration = PATIENCE};
    struct check check = {.name = "timer-sampling", .status = CHECK_LIMITED};
    struct target *target = NULL;
    struct source *source;

    if (target_open(&spec, &target, &check.detail) ||
        timer_source_open(&(struct sampler_options){0}, target, QUEUE_BYTES, &source,
                          &check.detail)) {
        target_free(target);
        return check;
    }
    if (await_sample(target, source, &check.detail) == 0) {
        check.status = CHECK_OK;
        error_describe(&check.detail,
                       "without perf events, record and top can sample a command at %" PRIu64 " Hz",
                       timer_source_top_rate());
    }
    source->ops->free(source);
    target_finish(target, true);
    target_free(target);
    return check;
}
