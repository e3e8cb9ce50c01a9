#include "symbolize/jit/jit.h"

#include "notice/modules.h"
#include "symbolize/jit/dump_follower.h"
#include "symbolize/jit/map_follower.h"

#define UNTIMED_POLL_INTERVAL (50 * NS_PER_MS)

struct jit {
    unsigned users;
    struct locator *locator;
    struct module_log log;
    struct jit_process process;
    enum runtime runtime;
    uint64_t exec_time; /* when it went on to another program, or 0 */

    struct map_follower perf_map;
    struct dump_follower *dump; /* or NULL */
    uint64_t polled_at;         /* of monotonic_ns, or 0 */
};

static struct jit *create(struct locator *locator, struct jit_process process)
{
    struct jit *jit = malloc(sizeof(*jit));

    if (jit)
        *jit = (struct jit){.users = 1,
                            .locator = locator,
                            .log = {"[jit]", .out_of_memory = &locator->out_of_memory},
                            .process = process};
    return jit;
}

static bool is_live(const struct jit *jit)
{
    return jit->locator->search.targets_are_live;
}

struct jit *jit_new(struct locator *locator, int32_t pid, const struct jit *earlier)
{
    struct jit *jit = create(locator, jit_process_of(locator, pid));

    if (!jit || !earlier || !earlier->exec_time)
        return jit;
    /* The map outlives exec, but its lines so far describe code that is gone. */
    if (is_live(jit))
        jit->perf_map.position = map_follower_position_at(&earlier->perf_map, earlier->exec_time);
    else if (earlier->perf_map.position.consumed)
        log_notice(&jit->log, NOTICE(notice_jit_map_of_two_programs, .figures = {pid}));
    return jit;
}

struct jit *jit_reopen(struct locator *locator, uint64_t identity)
{
    return create(locator,
                  jit_process_recorded(locator, (int32_t)identity, (int32_t)(identity >> 32)));
}

struct jit *jit_hold(struct jit *jit)
{
    jit->users++;
    return jit;
}

void jit_release(struct jit *jit)
{
    if (!jit || --jit->users)
        return;
    jit_map_free(&jit->perf_map.map);
    dump_follower_free(jit->dump);
    log_free(&jit->log);
    free(jit);
}

uint64_t jit_identity(const struct jit *jit)
{
    if (jit->exec_time || (jit->polled_at && jit->perf_map.failure != -ENOENT))
        return 0;
    return (uint64_t)jit->process.inner_pid << 32 | (uint32_t)jit->process.pid;
}

const struct module_log *jit_log(const struct jit *jit)
{
    return &jit->log;
}

bool jit_is_outdated(struct jit *jit)
{
    return jit->exec_time || jit_process_is_replaced(&jit->process);
}

static void poll_files(struct jit *jit)
{
    jit->polled_at = monotonic_ns();
    map_follower_poll(&jit->perf_map, &jit->process,
                      jit->exec_time && is_live(jit) ? jit->exec_time : UINT64_MAX, &jit->log);
    if (jit->dump)
        log_check(&jit->log, dump_follower_poll(jit->dump));
}

void jit_note_exec(struct jit *jit)
{
    if (jit->exec_time)
        return;
    jit->exec_time = jit_now(jit) ? jit_now(jit) : 1;
    poll_files(jit);
}

enum runtime jit_runtime(const struct jit *jit)
{
    return jit->runtime;
}

void jit_set_runtime(struct jit *jit, enum runtime runtime)
{
    jit->runtime = runtime;
}

int jit_add_dump(struct jit *jit, const char *path, const struct module_request *request)
{
    if (jit->dump)
        return 0;
    jit->dump = dump_follower_new(jit->locator, path, request);
    jit->polled_at = 0;
    return jit->dump ? 0 : -ENOMEM;
}

uint64_t jit_now(const struct jit *jit)
{
    return jit->locator->record_time;
}

/* Files that were read after the sample was taken hold all that has been written about it. */
static void catch_up(struct jit *jit)
{
    uint64_t now = jit->locator->now;

    if (!is_live(jit) && !jit->polled_at)
        jit_finish(jit);
    if (!is_live(jit))
        return;
    if ((now ? now : monotonic_ns() - UNTIMED_POLL_INTERVAL) > jit->polled_at)
        poll_files(jit);
    log_check(&jit->log, jit_map_advance(&jit->perf_map.map, now ? now : UINT64_MAX));
}

static void notice_once(struct jit *jit, const struct notice_kind *kind)
{
    if (!notices_have(&jit->log.notices, kind))
        log_notice(&jit->log, NOTICE(*kind, .figures = {jit->process.inner_pid}));
}

static const struct jitdump_code *find_dumped(struct jit *jit, uint64_t address, uint64_t time)
{
    if (!jit->dump)
        return NULL;

    const struct jitdump *dump = &jit->dump->dump;
    if (time && !dump->counts_cycles && (is_live(jit) || jit->locator->search.times_are_monotonic))
        return jitdump_find(dump, address, time);

    const struct jitdump_code *first = jitdump_find(dump, address, 0);
    const struct jitdump_code *last = jitdump_find(dump, address, UINT64_MAX);
    if (first && strcmp(jitdump_name(dump, first), jitdump_name(dump, last)) != 0)
        notice_once(jit, dump->counts_cycles ? &notice_jitdump_counts_cycles
                                             : &notice_jitdump_other_clock);
    return last;
}

static struct jit_place find(struct jit *jit, uint64_t address, const struct jitdump_code *dumped,
                             bool map_is_timed)
{
    if (dumped)
        return (struct jit_place){jitdump_name(&jit->dump->dump, dumped),
                                  .code = (uint32_t)(dumped - jit->dump->dump.codes.items) + 1};

    const struct jit_code *code = jit_map_find(&jit->perf_map.map, address);
    if (code && code->is_reuse && !map_is_timed)
        notice_once(jit, &notice_jit_addresses_reused);
    return (struct jit_place){.name = code ? jit_map_name(&jit->perf_map.map, code) : NULL};
}

struct jit_place jit_find(struct jit *jit, uint64_t address)
{
    catch_up(jit);

    struct jit_place place =
        find(jit, address, find_dumped(jit, address, jit_now(jit)), jit->locator->now);
    place.is_provisional =
        jit->dump && is_live(jit) && (!place.name || jitdump_is_partial(&jit->dump->dump));
    return place;
}

bool jit_has_dumped(const struct jit *jit, uint64_t address)
{
    return jit->dump && jitdump_find(&jit->dump->dump, address, UINT64_MAX);
}

struct jit_place jit_find_at(struct jit *jit, uint64_t address, uint64_t time)
{
    const struct jitdump_code *dumped = find_dumped(jit, address, time);
    struct jit_place place = find(jit, address, dumped, false);

    if (dumped)
        place.line = jitdump_line(&jit->dump->dump, dumped, address, &place.file);
    return place;
}

static void explain_missing_map(struct jit *jit)
{
    const char *name = runtime_name(jit->runtime);

    if (jit->runtime == RUNTIME_NONE)
        log_set_problem(&jit->log, "/tmp/perf-PID.map is missing; have the program write a perf "
                                   "map or a jitdump file, as most JIT compilers can");
    else
        log_set_problem(&jit->log, "the process is %s, which wrote no perf map; start it as '%s'",
                        name, runtime_invocation(jit->runtime));
}

static void set_problem(struct jit *jit)
{
    const struct dump_follower *dump = jit->dump;
    int failure = jit->perf_map.failure;

    free(jit->log.problem);
    jit->log.problem = NULL;
    if (jit->perf_map.map.names.size || (dump && dump->dump.codes.count))
        return;
    if (dump && dump->failure)
        log_set_problem(&jit->log, "%s %s%s", dump->path, file_failure(dump->failure),
                        is_live(jit) ? "" : "; pass report its directory with --debug-dir");
    else if (dump && !dump->dump.is_damaged)
        log_set_problem(&jit->log,
                        "%s is empty: the runtime has not written it out; record until "
                        "the process exits, or have it write a perf map",
                        dump->path);
    else if (failure == -ENOENT ||
             (!failure && jit->perf_map.position.consumed && !jit->perf_map.map.bad_lines))
        explain_missing_map(jit);
    else if (failure)
        log_set_problem(&jit->log,
                        "/tmp/perf-PID.map %s; only a plain file that the process wrote is read",
                        jit_map_failure(failure));
}

void jit_finish(struct jit *jit)
{
    struct jit_map *map = &jit->perf_map.map;
    bool may_write_more = jit_process_is_alive(&jit->process) && !jit->exec_time;

    poll_files(jit);
    if (!may_write_more)
        log_check(&jit->log, jit_map_end_line(map, 0));
    log_check(&jit->log,
              jit_map_advance(map, jit->exec_time && is_live(jit) ? jit->exec_time : UINT64_MAX));
    if (map->bad_lines)
        log_notice(&jit->log, NOTICE(notice_jit_lines_skipped,
                                     .figures = {map->bad_lines, jit->process.inner_pid}));
    if (jit->dump)
        dump_follower_report(jit->dump, &jit->log);
    if (jit->dump && is_live(jit) && jit->dump->dump.codes.count &&
        jitdump_is_partial(&jit->dump->dump))
        notice_once(jit, &notice_jitdump_unflushed);
    set_problem(jit);
}
