/*
 * usage: bench_many_cpus
 * Has perf take stack copies of Python at work, and replays them on 256 simulated CPUs: through the
 * drain thread, the resolver and the recording's writer. It prints the CPU time that the worker and
 * the drain thread take for a sample. Then it runs 64, 128 and 256 of the CPUs at 999 Hz in real
 * time, and doubles the rate until samples suffer. That needs three idle cores, since one thread
 * does the work of all the CPUs' interrupts.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "internal/clock.h"
#include "profiler/format/recording.h"
#include "profiler/resolve/resolver.h"
#include "profiler/source/perf_data/order.h"
#include "tests/tools/simulated_cpu.h"

#define MAX_CPUS 256
#define FIRST_CPUS 64
#define FREQUENCY 999
#define RING_BYTES ((size_t)1 << 20) /* a CPU's share of the most that the recorder maps */
#define QUEUE_BYTES ((size_t)32 << 20)
#define PATIENT_BACKLOG (2 * MAX_CPUS)
#define FIRST_TID 1000000
/* Stacks are taken at 10 kHz, and neighbours are more alike than a thread's samples at 999 Hz. */
#define TEMPLATE_STRIDE 10

static const char record_command[] =
    "perf record -q --no-bpf-event -e cpu-clock:u -F 10000 --call-graph dwarf,32768 -o - -- "
    "/usr/bin/python3 -c 'import ast, json, re, time, zlib\n"
    "text = open(ast.__file__).read()\n"
    "while time.process_time() < 1:\n"
    "    text = ast.unparse(ast.parse(text))\n"
    "    zlib.compress(json.dumps(sorted(re.findall(\"[a-z]+\", text))).encode())'";

struct simulation {
    struct catalog *catalog;
    struct recording_writer *writer;
    struct resolver *resolver;
    VEC(struct record_sample) templates; /* each owns its registers, and its stack follows them */
    int32_t pid;

    struct fake_ring rings[MAX_CPUS];
    struct drain *drain;
    unsigned cpu_count;
    unsigned frequency;
    bool is_patient; /* the CPUs wait for the worker, so that no stack is shortened */
    atomic_uint unresolved;
    uint64_t ticks;
    uint64_t ring_lost;
    uint64_t producer_time;
};

static struct error error = {"out of memory"};

static void check(int result)
{
    if (result >= 0)
        return;
    fprintf(stderr, "bench_many_cpus: %s\n", error.message);
    exit(1);
}

static void keep_template(struct simulation *simulation, struct record_sample sample)
{
    size_t registers_size = (size_t)__builtin_popcountll(sample.register_mask) * 8;
    struct buffer copy = {0};

    buffer_append(&copy, sample.registers, registers_size);
    buffer_append(&copy, sample.stack, sample.stack_size);
    check(copy.failed ? -ENOMEM : 0);
    sample.registers = copy.bytes;
    sample.stack = copy.bytes + registers_size;
    check(vec_push(&simulation->templates, sample));
}

/* The mappings go straight to the resolver. */
static void load(struct simulation *simulation)
{
    static struct perf_order order;
    FILE *stream = popen(record_command, "re"); // NOLINT(cert-env33-c): a fixed command
    char magic[PERF_MAGIC_SIZE];
    struct perf_header header;
    struct perf_file file;
    struct record record;
    int status;

    if (!stream || fread(magic, sizeof(magic), 1, stream) != 1)
        check(error_set(&error, EIO, "needs perf and /usr/bin/python3"));
    check(perf_header_init(&header));
    check(perf_file_open(&file, stream, "perf's output", &header, &error));
    perf_order_init(&order, &file, &header, NULL);
    while ((status = order.source.next(&order.source, &record, &error)) == SOURCE_RECORD) {
        if (record.kind == RECORD_MAP) {
            check(resolver_handle(simulation->resolver, &record, &error));
        } else if (record.kind == RECORD_SAMPLE && !record.in_kernel && record.sample.registers) {
            simulation->pid = record.pid;
            keep_template(simulation, record.sample);
        }
    }
    check(status);
    if (!simulation->templates.count)
        check(error_set(&error, EINVAL, "perf took no stack copies"));
    perf_order_destroy(&order);
    perf_header_destroy(&header);
    perf_file_close(&file);
    pclose(stream);
}

/* For one second. Each CPU runs a thread of its own, at its own place in the samples. */
static void *produce(void *argument)
{
    struct simulation *simulation = argument;
    size_t count = simulation->templates.count;
    uint64_t start = monotonic_ns();
    struct buffer scratch = {0};

    for (unsigned tick = 0; tick < simulation->frequency; tick++, simulation->ticks++) {
        while (monotonic_ns() - start < tick * NS_PER_SECOND / simulation->frequency ||
               (simulation->is_patient && simulation->unresolved >= PATIENT_BACKLOG))
            usleep(200);
        simulation->unresolved += simulation->cpu_count;
        for (size_t cpu = 0; cpu < simulation->cpu_count; cpu++) {
            size_t at =
                (size_t)((simulation->ticks * TEMPLATE_STRIDE + cpu * count / MAX_CPUS) % count);

            simulation->ring_lost += !simulated_write(
                &simulation->rings[cpu], &simulation->templates.items[at], simulation->pid,
                FIRST_TID + (int32_t)cpu, monotonic_ns(), &scratch);
        }
    }
    buffer_free(&scratch);
    simulation->producer_time = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    drain_finish(simulation->drain);
    return NULL;
}

/* Returns whether the worker kept up. */
static bool run_step(struct simulation *simulation, const struct record_decoder *decoder)
{
    struct drain_ring rings[MAX_CPUS];
    uint64_t kept = 0, shortened = 0, dropped = 0;
    struct record record;
    pthread_t producer;

    for (size_t cpu = 0; cpu < simulation->cpu_count; cpu++)
        rings[cpu] = simulation->rings[cpu].ring;
    simulation->ring_lost = 0;

    uint64_t process_start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    check(drain_start(rings, simulation->cpu_count, decoder, QUEUE_BYTES, &simulation->drain,
                      &error));
    if (pthread_create(&producer, NULL, produce, simulation))
        check(error_set(&error, EAGAIN, "cannot start a thread"));

    struct sink *sink = recording_writer_sink(simulation->writer);
    uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int status; (status = drain_next(simulation->drain, &record, 100)) != SOURCE_END;) {
        if (status != SOURCE_RECORD)
            continue;
        simulation->unresolved--;
        kept += record.kind == RECORD_SAMPLE;
        shortened += record.kind == RECORD_SAMPLE && record.sample.stack_shortened;
        dropped += record.kind == RECORD_LOST ? record.lost.count : 0;
        check(resolver_handle(simulation->resolver, &record, &error));
    }
    check(sink->flush(sink, &error));

    double used = (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start);
    pthread_join(producer, NULL);
    drain_free(simulation->drain);

    double drain_used =
        (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - process_start - simulation->producer_time) -
        used;
    if (simulation->is_patient)
        printf(
            "a sample takes %.0f ns in the worker and %.0f ns in the drain thread, where %u CPUs "
            "at %u Hz leave each %.0f ns\n",
            used / (double)kept, drain_used / (double)kept, simulation->cpu_count,
            simulation->frequency,
            (double)NS_PER_SECOND / simulation->cpu_count / simulation->frequency);
    else
        printf("%u CPUs at %u Hz: %" PRIu64 " kept, %" PRIu64 " shortened, %" PRIu64
               " dropped, %" PRIu64 " lost in the rings\n",
               simulation->cpu_count, simulation->frequency, kept, shortened, dropped,
               simulation->ring_lost);
    fflush(stdout);
    return !shortened && !dropped && !simulation->ring_lost;
}

static void set_up(struct simulation *simulation, int output)
{
    struct resolver_options options = {.kernel_arch = ARCH_HOST, .search.kernel_is_ours = true};
    struct catalog *catalog = simulation->catalog = catalog_new();

    check(catalog ? 0 : -ENOMEM);
    check(recording_writer_new(output, "the output", catalog, NULL, &simulation->writer, &error));
    simulation->resolver =
        resolver_new(catalog, recording_writer_sink(simulation->writer), &options);
    check(simulation->resolver ? 0 : -ENOMEM);

    struct event_info event = {.name = catalog_string(catalog, "cycles")};
    check(resolver_add_event(simulation->resolver, catalog_event(catalog, &event)));
    for (size_t cpu = 0; cpu < MAX_CPUS; cpu++) {
        simulation->rings[cpu] = fake_ring_new(RING_BYTES, 0);
        memset(simulation->rings[cpu].data, 0, RING_BYTES);
    }
}

int main(void)
{
    static struct simulation simulation;

    set_up(&simulation, open("/dev/null", O_WRONLY | O_CLOEXEC));
    load(&simulation);

    struct record_decoder *decoder = simulated_decoder(simulation.templates.items[0].register_mask);
    simulation.frequency = FREQUENCY;
    simulation.cpu_count = MAX_CPUS;
    simulation.is_patient = true;
    run_step(&simulation, decoder);
    simulation.is_patient = false;
    simulation.cpu_count = FIRST_CPUS;
    while (run_step(&simulation, decoder)) {
        if (simulation.cpu_count < MAX_CPUS)
            simulation.cpu_count *= 2;
        else
            simulation.frequency *= 2;
    }
    record_decoder_free(decoder);
    return 0;
}
