#include "symbolize/jit/jit.h"

#include "notice/modules.h"
#include "symbolize/elf/eh_frame_image.h"
#include "symbolize/jit/dump_follower.h"
#include "symbolize/jit/jvm_attach.h"
#include "symbolize/jit/map_follower.h"
#include "symbolize/locate/process_image.h"

#define UNTIMED_POLL_INTERVAL (50 * NS_PER_MS)
/* Nothing reports that code in a live process was replaced, so what was read of it expires. */
#define READING_LIFETIME (4 * NS_PER_SECOND)

/* One would do, were it not for registers and stale stack slots that look like a link by chance. */
#define LINKS_AS_PROOF 16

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

    uint64_t reading_epoch;  /* when what was read of the process's memory last expired */
    struct hotspot *hotspot; /* or NULL */
    unsigned sound_links;    /* up to LINKS_AS_PROOF */
    bool is_gone;
    bool was_unwound;
    bool was_asked;
    const char *refusal; /* why the JVM did not write its map when last asked, or NULL */
};

static struct jit *create(struct locator *locator, struct jit_process process)
{
    struct jit *jit = malloc(sizeof(*jit));

    if (!jit)
        jit_process_close(&process);
    else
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
    hotspot_free(jit->hotspot);
    jit_process_close(&jit->process);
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

void jit_set_runtime(struct jit *jit, enum runtime runtime, uint64_t vm_structs)
{
    jit->runtime = runtime;
    if (vm_structs && is_live(jit) && !jit->hotspot) {
        jit->hotspot = hotspot_new(jit->process.pid, vm_structs);
        log_check(&jit->log, !jit->hotspot);
    }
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

static void ask_for_map(struct jit *jit)
{
    if (jit->runtime != RUNTIME_JVM || !jit->locator->search.asks_runtimes || jit->exec_time ||
        !jit_process_is_alive(&jit->process))
        return;
    jit->was_asked = true;
    jit->refusal = jvm_ask_for_map(&jit->process);
    jit->polled_at = 0;
}

/* Files that were read after the sample was taken hold all that has been written about it. */
static void catch_up(struct jit *jit)
{
    uint64_t now = jit->locator->now;

    if (!is_live(jit) && !jit->polled_at)
        jit_finish(jit);
    if (!is_live(jit))
        return;
    /* A JVM that we did not start writes no map at its exit, which may come before our end. */
    if (!jit->was_asked && !jit->locator->search.targets_were_launched)
        ask_for_map(jit);
    log_check(&jit->log, jit_map_advance(&jit->perf_map.map, now ? now : UINT64_MAX));
    if ((now ? now : monotonic_ns() - UNTIMED_POLL_INTERVAL) > jit->polled_at)
        poll_files(jit);
}

static void notice_once(struct jit *jit, const struct notice_kind *kind)
{
    if (!notices_have(&jit->log.notices, kind))
        log_notice(&jit->log, NOTICE(*kind, .figures = {jit->process.inner_pid}));
}

/* What the jitdump has at `address` at that time, or NULL. */
static const struct jitdump_function *read_dumped(struct jit *jit, uint64_t address, uint64_t time)
{
    const struct jitdump_code *code = jitdump_find(&jit->dump->dump, address, time);
    const struct jitdump_function *function = NULL;

    if (code)
        log_check(&jit->log, jitdump_read(&jit->dump->dump, code, &function));
    return function;
}

static const struct jitdump_function *find_dumped(struct jit *jit, uint64_t address, uint64_t time)
{
    if (!jit->dump)
        return NULL;

    const struct jitdump *dump = &jit->dump->dump;
    if (time && !dump->counts_cycles && (is_live(jit) || jit->locator->search.times_are_monotonic))
        return read_dumped(jit, address, time);

    const struct jitdump_function *first = read_dumped(jit, address, 0);
    const struct jitdump_function *last = read_dumped(jit, address, UINT64_MAX);
    if (first && last && strcmp(first->name, last->name) != 0)
        notice_once(jit, dump->counts_cycles ? &notice_jitdump_counts_cycles
                                             : &notice_jitdump_other_clock);
    return last;
}

static struct jit_place find(struct jit *jit, uint64_t address,
                             const struct jitdump_function *dumped, bool map_is_timed)
{
    if (dumped)
        return (struct jit_place){dumped->name, dumped->start, dumped->size,
                                  .code = dumped->position + 1};

    const struct jit_code *code = jit_map_find(&jit->perf_map.map, address);
    if (!code)
        return (struct jit_place){0};
    if (code->is_reuse && !map_is_timed)
        notice_once(jit, &notice_jit_addresses_reused);

    const char *name = jit_map_name(&jit->perf_map.map, code);
    log_check(&jit->log, !name);
    return (struct jit_place){name, code->start, .size = code->end - code->start};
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

bool jit_knows_better_now(const struct jit *jit, uint64_t address)
{
    return jit->was_asked || (jit->dump && jitdump_find(&jit->dump->dump, address, UINT64_MAX));
}

struct jit_place jit_find_at(struct jit *jit, uint64_t address, uint64_t time)
{
    const struct jitdump_function *dumped = find_dumped(jit, address, time);
    struct jit_place place = find(jit, address, dumped, false);

    if (dumped)
        place.line = jitdump_line(&jit->dump->dump, dumped, address, &place.file);
    return place;
}

static void set_problem(struct jit *jit)
{
    const struct dump_follower *dump = jit->dump;
    int failure = jit->perf_map.failure;

    free(jit->log.problem);
    jit->log.problem = NULL;
    if (jit->perf_map.map.current.runs.count || (dump && dump->dump.codes.count))
        return;
    if (dump && dump->map_failure)
        log_set_problem(&jit->log, "%s %s", dump->path, file_failure(dump->map_failure));
    else if (dump && dump->failure)
        log_set_problem(&jit->log, "%s %s%s", dump->path, file_failure(dump->failure),
                        is_live(jit) ? "" : "; pass report its directory with --debug-dir");
    else if (dump && !dump->dump.is_damaged)
        log_set_problem(&jit->log,
                        "%s is empty: the runtime has not written it out; record until "
                        "the process exits, or have it write a perf map",
                        dump->path);
    else if (failure == -ENOENT ||
             (!failure && jit->perf_map.position.consumed && !jit->perf_map.map.bad_lines))
        runtime_explain_missing_map(jit->runtime, jit->process.pid, jit->refusal,
                                    &jit->locator->search, &jit->log);
    else if (failure)
        log_set_problem(&jit->log,
                        "/tmp/perf-PID.map %s; only a plain file that the process wrote is read",
                        jit_map_failure(failure));
}

void jit_finish(struct jit *jit)
{
    struct jit_map *map = &jit->perf_map.map;
    bool may_write_more = jit_process_is_alive(&jit->process) && !jit->exec_time;

    ask_for_map(jit);
    log_check(&jit->log,
              jit_map_advance(map, jit->exec_time && is_live(jit) ? jit->exec_time : UINT64_MAX));
    poll_files(jit);
    if (!may_write_more)
        log_check(&jit->log, jit_map_end_line(map, 0));
    if (map->bad_lines)
        log_notice(&jit->log, NOTICE(notice_jit_lines_skipped,
                                     .figures = {map->bad_lines, jit->process.inner_pid}));
    if (jit->dump)
        dump_follower_report(jit->dump, &jit->log);
    if (jit->dump && is_live(jit) && jit->dump->dump.codes.count &&
        jitdump_is_partial(&jit->dump->dump))
        notice_once(jit, &notice_jitdump_unflushed);
    if (jit->runtime == RUNTIME_JVM && jit->was_unwound &&
        jit_frame_pointers(jit) == FRAME_POINTERS_UNKNOWN &&
        !(jit->hotspot && hotspot_is_readable(jit->hotspot)))
        notice_once(jit, &notice_jvm_frames_unread);
    set_problem(jit);
}

uint64_t jit_code_version(struct jit *jit, uint64_t address)
{
    struct jit_place place = jit_find(jit, address);
    uint64_t now = jit->locator->now;

    jit->was_unwound = true;
    /* Once the process is gone, an old reading is better than none. */
    if (now > jit->reading_epoch + READING_LIFETIME && !jit->is_gone) {
        jit->is_gone = !jit_process_is_alive(&jit->process);
        if (!jit->is_gone) {
            jit->reading_epoch = now;
            if (jit->hotspot)
                hotspot_forget(jit->hotspot);
        }
    }
    return place.code ? place.code
                      : hash_mix(hash_mix(jit->reading_epoch, place.start), place.size);
}

size_t jit_read(struct jit *jit, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct jitdump_function *dumped = find_dumped(jit, address, jit_now(jit));
    bool is_current = dumped && !jitdump_is_partial(&jit->dump->dump);
    size_t got = is_live(jit) && !is_current && !jit->exec_time && !jit->is_gone
                     ? process_read(jit->process.pid, address, bytes, size)
                     : 0;

    if (got || !dumped)
        return got;

    struct cursor code = cursor_from(dumped->bytes, address - dumped->start);
    got = code.left < size ? code.left : size;
    if (got)
        memcpy(bytes, code.at, got);
    return got;
}

struct image *jit_unwind_table(struct jit *jit, uint64_t address)
{
    const struct jitdump_function *dumped = find_dumped(jit, address, jit_now(jit));
    struct image *image = NULL;

    if (dumped && dumped->eh_frame.left)
        log_check(&jit->log,
                  eh_frame_image(jit->dump->dump.machine, jitdump_eh_frame_address(dumped),
                                 dumped->eh_frame, &image) == -ENOMEM);
    return image;
}

struct code_blob jit_jvm_blob(struct jit *jit, uint64_t address)
{
    struct code_blob blob =
        jit->hotspot ? hotspot_blob_at(jit->hotspot, address) : (struct code_blob){0};

    if (blob.kind != BLOB_UNKNOWN || jit->runtime != RUNTIME_JVM)
        return blob;

    struct jit_place place = jit_find(jit, address);
    if (place.name && strcmp(place.name, "Interpreter") == 0)
        return (struct code_blob){place.start, place.start + place.size, .kind = BLOB_INTERPRETER};
    return blob;
}

enum frame_pointers jit_frame_pointers(const struct jit *jit)
{
    const struct module_search *search = &jit->locator->search;

    if (jit->hotspot && hotspot_omits_frame_pointers(jit->hotspot))
        return FRAME_POINTERS_OMITTED;
    if (jit->sound_links == LINKS_AS_PROOF ||
        (search->asks_runtimes && search->targets_were_launched))
        return FRAME_POINTERS_KEPT;
    return FRAME_POINTERS_UNKNOWN;
}

void jit_note_sound_link(struct jit *jit)
{
    if (jit->sound_links < LINKS_AS_PROOF && ++jit->sound_links == LINKS_AS_PROOF)
        jit->reading_epoch++;
}
