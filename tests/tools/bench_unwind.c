/*
 * usage: bench_unwind [COMMAND...]
 * Samples the main thread of one x86-64 program, CPython by default, and unwinds the same stacks
 * with our unwinder and with libdw's. Prints nanoseconds a frame for a first pass and for later
 * ones, our cache's hit rate, and how often the two agree.
 */
#include <elfutils/libdwfl.h>
#include <time.h>

#include "profiler/source/rings/sampler.h"
#include "ringbuf/drain.h"
#include "symbolize/module_set.h"
#include "symbolize/unwind/architecture.h"
#include "symbolize/unwind/machine.h"
#include "symbolize/unwind/rules/file_rules.h"
#include "symbolize/unwind/unwinder.h"

#define MAX_SAMPLES 10000
#define BATCH 32
#define WARM_PASSES 5

struct captured {
    struct unwind_input input; /* owns its registers and stack */
    uint64_t our_hash, their_hash;
};

struct bench {
    struct module_set *modules;
    struct address_space space;
    VEC(struct captured) samples;
    struct unwinder *unwinder;
    struct stack_history *history;

    /* libdw's walk in progress. */
    Dwfl *dwfl;
    struct captured *current;
    struct machine machine;
    uint64_t their_frames;
    bool is_comparing;
};

/* Unwinds one sample, and returns its number of frames. */
typedef uint64_t walker(struct bench *bench, struct captured *sample);

static void require(bool condition, const char *problem)
{
    if (!condition) {
        fprintf(stderr, "bench_unwind: %s\n", problem);
        exit(1);
    }
}

static uint8_t *copy_of(const uint8_t *bytes, size_t size)
{
    uint8_t *copy = malloc(size + 1);

    require(copy, "out of memory");
    return memcpy(copy, bytes, size);
}

static void add_mapping(struct bench *bench, const struct record_map *map)
{
    struct module_request request = {
        .path = map->path, .start = map->start, .end = map->start + map->length};
    struct mapping mapping = {request.start, request.end, map->file_offset,
                              module_set_get(bench->modules, &request)};

    require(mapping.module && !address_space_map(&bench->space, &mapping), "out of memory");
    if (map->path[0] == '/' && module_elf(mapping.module))
        dwfl_report_elf(bench->dwfl, map->path, map->path, -1,
                        mapping.start - mapping_module_address(&mapping, mapping.start), true);
}

static void add_sample(struct bench *bench, const struct record_sample *sample)
{
    size_t register_bytes = (size_t)__builtin_popcountll(sample->register_mask) * 8;
    struct unwind_input input = {.space = &bench->space,
                                 .kernel_arch = ARCH_X86_64,
                                 .registers = copy_of(sample->registers, register_bytes),
                                 .register_mask = sample->register_mask,
                                 .stack = copy_of(sample->stack, sample->stack_size),
                                 .stack_size = sample->stack_size,
                                 .history = &bench->history};

    require(!vec_push(&bench->samples, (struct captured){.input = input}), "out of memory");
}

static struct drain *start_drain(const struct sampler *sampler, struct record_decoder *decoder)
{
    VEC(struct drain_ring) rings = {0};
    struct drain *drain;
    struct error error;
    int failed = 0;

    for (uint32_t i = 0; i < sampler->events.count; i++) {
        failed |= record_decoder_add_event(decoder, &sampler->events.items[i].attr);
        vec_for_each(id, &sampler->events.items[i].ids)
            failed |= record_decoder_add_id(decoder, i, *id);
    }
    vec_for_each(ring, &sampler->rings)
        failed |= vec_push(&rings, (struct drain_ring){ring->base, ring->data_size, ring->fd});
    require(!failed, "out of memory");
    require(!drain_start(rings.items, rings.count, decoder, 64 << 20, &drain, &error),
            error.message);
    vec_free(&rings);
    return drain;
}

static void take_record(struct bench *bench, const struct record *record, int32_t pid)
{
    if (record->kind == RECORD_MAP && record->pid == pid && record->map.executable)
        add_mapping(bench, &record->map);
    else if (record->kind == RECORD_SAMPLE && record->tid == pid && record->sample.stack_size &&
             record->sample.registers && bench->samples.count < MAX_SAMPLES)
        add_sample(bench, &record->sample);
}

static void capture(struct bench *bench, char *const *command)
{
    static const char *const events[] = {"cpu-clock:u"};
    struct sampler_options options = {
        .event_lists = events, .event_list_count = 1, .frequency = 4000, .stack_bytes = 16384};
    struct target_spec spec = {.command = command};
    struct record_decoder *decoder = record_decoder_new();
    struct notices notices = {0};
    struct target *target;
    struct sampler *sampler;
    struct record record;
    struct error error;

    require(decoder, "out of memory");
    require(!target_open(&spec, &target, &error) &&
                !sampler_open(&options, target, &notices, &sampler, &error),
            error.message);

    struct drain *drain = start_drain(sampler, decoder);
    int32_t pid = target_command_pid(target);
    require(!target_start(target, &error), error.message);
    for (int status; (status = drain_next(drain, &record, 100)) != SOURCE_END;) {
        require(status > 0, error.message);
        if (status == SOURCE_RECORD)
            take_record(bench, &record, pid);
        else if (target_poll(target) == TARGET_ENDED)
            drain_finish(drain);
    }
    require(!target_finish(target, false) && bench->samples.count, "the command gave no stacks");
    drain_free(drain);
    sampler_free(sampler);
    target_free(target);
    record_decoder_free(decoder);
    notices_free(&notices);
}

static pid_t next_thread(Dwfl *dwfl, void *bench, void **thread)
{
    pid_t next = *thread ? 0 : 1;

    (void)dwfl;
    *thread = bench;
    return next;
}

static bool read_memory(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *value, void *context)
{
    (void)dwfl;
    return machine_load(&((struct bench *)context)->machine, address, 8, value) == FETCH_DONE;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    struct bench *bench = context;

    machine_start(&bench->machine, &architecture_x86_64, &bench->current->input);
    return dwfl_thread_state_registers(thread, 0, architecture_x86_64.pc + 1,
                                       bench->machine.registers);
}

static int take_frame(Dwfl_Frame *frame, void *context)
{
    struct bench *bench = context;
    Dwarf_Addr pc;
    bool is_interrupted;

    if (!dwfl_frame_pc(frame, &pc, bench->is_comparing ? &is_interrupted : NULL))
        return DWARF_CB_ABORT;
    bench->their_frames++;

    const struct mapping *mapping =
        bench->is_comparing ? address_space_find(&bench->space, pc) : NULL;
    if (mapping)
        bench->current->their_hash = hash_mix(
            bench->current->their_hash, mapping_module_address(mapping, pc) - !is_interrupted);
    return DWARF_CB_OK;
}

static int take_thread(Dwfl_Thread *thread, void *bench)
{
    dwfl_thread_getframes(thread, take_frame, bench);
    return DWARF_CB_OK;
}

static uint64_t their_walk(struct bench *bench, struct captured *sample)
{
    bench->their_frames = 0;
    bench->current = sample;
    dwfl_getthreads(bench->dwfl, take_thread, bench);
    return bench->their_frames;
}

static uint64_t our_walk(struct bench *bench, struct captured *sample)
{
    struct unwind_result result;

    require(!unwind(bench->unwinder, &sample->input, &result), "out of memory");
    for (size_t i = 0; bench->is_comparing && i < result.count; i++)
        sample->our_hash = hash_mix(sample->our_hash, result.frames[i].address);
    return result.count;
}

static double cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* A recorder unwinds what it has just copied, so each batch is read once before it is timed. */
static double time_pass(struct bench *bench, walker *walk)
{
    struct captured *samples = bench->samples.items;
    static volatile uint64_t touched;
    uint64_t frames = 0;
    double total = 0;

    for (size_t first = 0; first < bench->samples.count; first += BATCH) {
        size_t end = first + BATCH < bench->samples.count ? first + BATCH : bench->samples.count;

        for (size_t i = first; i < end; i++)
            touched = touched + hash_bytes(samples[i].input.stack, samples[i].input.stack_size) +
                      samples[i].input.registers[0];
        total -= cpu_ns();
        for (size_t i = first; i < end; i++)
            frames += walk(bench, &samples[i]);
        total += cpu_ns();
    }
    return total / (double)frames;
}

static double best_pass(struct bench *bench, walker *walk)
{
    double best = time_pass(bench, walk);

    for (int pass = 1; pass < WARM_PASSES; pass++) {
        double each = time_pass(bench, walk);

        best = each < best ? each : best;
    }
    return best;
}

static int no_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                         const char *file, const char *link, GElf_Word crc, char **found)
{
    (void)module, (void)user, (void)name, (void)base, (void)file, (void)link, (void)crc,
        (void)found;
    return -1;
}

int main(int argc, char **argv)
{
    static const Dwfl_Callbacks files = {.find_debuginfo = no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
                                                  .memory_read = read_memory,
                                                  .set_initial_registers = set_registers};
    static char *const python[] = {
        "/usr/bin/python3", "-c",
        "import ast, json, re\n"
        "text = open(ast.__file__).read()\n"
        "for _ in range(15): json.dumps(sorted(re.findall(r'\\w+', ast.dump(ast.parse(text)))))",
        NULL};
    static struct bench bench;
    size_t agreeing = 0;

#ifndef __x86_64__
    printf("unwinder: compared on x86-64 only\n");
    return 0;
#endif
    bench.modules = module_set_new(&(struct module_search){.kernel_is_ours = true});
    bench.unwinder = unwinder_new(&file_rules);
    bench.dwfl = dwfl_begin(&files);
    require(bench.modules && bench.unwinder && bench.dwfl, "out of memory");
    capture(&bench, argc > 1 ? argv + 1 : python);
    dwfl_report_end(bench.dwfl, NULL, NULL);
    require(dwfl_attach_state(bench.dwfl, NULL, 1, &threads, &bench), "libdw cannot attach");

    double first_ns = time_pass(&bench, our_walk);
    struct unwinder_statistics first = unwinder_statistics(bench.unwinder);
    printf("unwinder: %.0f ns a frame in the first pass, with %.1f%% cache hits; then %.0f ns\n",
           first_ns, 100 - 100 * (double)first.rule_cache_misses / (double)first.frames,
           best_pass(&bench, our_walk));
    first_ns = time_pass(&bench, their_walk);
    printf("libdw's unwinder: %.0f ns a frame in the first pass; then %.0f ns\n", first_ns,
           best_pass(&bench, their_walk));

    bench.is_comparing = true;
    vec_for_each(sample, &bench.samples) {
        our_walk(&bench, sample);
        their_walk(&bench, sample);
        agreeing += sample->our_hash == sample->their_hash;
    }
    printf("the two agree on %zu of %zu stacks\n", agreeing, bench.samples.count);
    return 0;
}
