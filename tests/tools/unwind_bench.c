/*
 * usage: unwind_bench PERF.DATA
 * Takes the first stacks of one process from `perf record --call-graph dwarf`, made on this x86-64
 * machine, and unwinds them with our unwinder and with libdw's. Prints, as JSON, nanoseconds a
 * frame for a first pass and for later ones, our cache's hit rate, and how often the two agree.
 */
#include <elfutils/libdwfl.h>
#include <time.h>

#include "profiler/record/perf_order.h"
#include "profiler/record/perf_samples.h"
#include "symbolize/unwind/architecture.h"
#include "symbolize/unwind/machine.h"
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
        fprintf(stderr, "unwind_bench: %s\n", problem);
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

static void capture(struct bench *bench, const char *path)
{
    static struct perf_file file;
    static struct perf_header header;
    static struct perf_order order;
    static struct perf_samples samples;
    FILE *stream = fopen(path, "rbe");
    struct error error;
    struct record record;
    int32_t pid = 0;

    require(stream && !fseek(stream, PERF_MAGIC_SIZE, SEEK_SET) && !perf_header_init(&header),
            "cannot read the recording");
    require(!perf_file_open(&file, stream, path, &header, &error), error.message);
    perf_order_init(&order, &file, &header, NULL);
    perf_samples_init(&samples, &order.source, &header);
    while (bench->samples.count < MAX_SAMPLES &&
           samples.source.next(&samples.source, &record, &error) == SOURCE_RECORD) {
        if (record.kind == RECORD_MAP && !record.in_kernel && record.map.executable &&
            (!pid || record.pid == pid)) {
            pid = record.pid;
            add_mapping(bench, &record.map);
        } else if (record.kind == RECORD_SAMPLE && record.tid == pid && record.sample.registers &&
                   record.sample.stack_size) {
            add_sample(bench, &record.sample);
        }
    }
    require(bench->samples.count, "no stacks; record with --call-graph dwarf");
    perf_samples_destroy(&samples);
    perf_order_destroy(&order);
    perf_header_destroy(&header);
    perf_file_close(&file);
    fclose(stream);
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
    volatile uint64_t touched = 0;
    uint64_t frames = 0;
    double total = 0;

    for (size_t first = 0; first < bench->samples.count; first += BATCH) {
        size_t end = first + BATCH < bench->samples.count ? first + BATCH : bench->samples.count;

        for (size_t i = first; i < end; i++)
            touched += hash_bytes(samples[i].input.stack, samples[i].input.stack_size) +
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
    static struct bench bench;
    size_t agreeing = 0;

    require(argc == 2, "usage: unwind_bench PERF.DATA");
    bench.modules = module_set_new(&(struct module_search){.kernel_is_ours = true});
    bench.unwinder = unwinder_new();
    bench.dwfl = dwfl_begin(&files);
    require(bench.modules && bench.unwinder && bench.dwfl, "out of memory");
    capture(&bench, argv[1]);
    dwfl_report_end(bench.dwfl, NULL, NULL);
    require(dwfl_attach_state(bench.dwfl, NULL, 1, &threads, &bench), "libdw cannot attach");

    printf("{\"first_pass_ns\": %.1f, ", time_pass(&bench, our_walk));
    struct unwinder_statistics first = unwinder_statistics(bench.unwinder);
    printf("\"warm_ns\": %.1f, ", best_pass(&bench, our_walk));
    printf("\"libdw_first_pass_ns\": %.1f, ", time_pass(&bench, their_walk));
    printf("\"libdw_warm_ns\": %.1f, ", best_pass(&bench, their_walk));

    bench.is_comparing = true;
    vec_for_each(sample, &bench.samples) {
        our_walk(&bench, sample);
        their_walk(&bench, sample);
        agreeing += sample->our_hash == sample->their_hash;
    }
    printf("\"stacks\": %zu, \"same_stacks\": %zu, \"frames\": %.0f, \"hit_rate\": %.4f}\n",
           bench.samples.count, agreeing, (double)first.frames,
           1 - (double)first.rule_cache_misses / (double)first.frames);
    return 0;
}
